-- Holes in the quickfix list, for review in bulk.
local client = require("liftls.client")
local flow = require("liftls.flow")

local M = {}

local TYPES = { error = "E", warning = "W", hint = "N" }

-- The files whose entries come from their buffers, each with its server.
---@type table<string, vim.lsp.Client>
local followed = {}

local function entries(holes, encoding)
  -- By file and function, and within those by priority, as the server gives them.
  local locations = vim.tbl_map(function(hole)
    return { uri = hole.ref.uri, range = hole.range, hole = hole }
  end, holes)
  local items = {}
  for _, item in ipairs(vim.lsp.util.locations_to_items(locations, encoding)) do
    local hole = item.user_data.hole
    item.text = ("%s: %s"):format(hole["function"] or "(top level)", hole.message)
    item.type, item.end_lnum, item.end_col, item.user_data = TYPES[hole.severity], nil, nil, { liftls = hole }
    items[hole] = item
  end
  return vim.tbl_map(function(hole)
    return items[hole]
  end, holes)
end

local function hole_of(item)
  return type(item.user_data) == "table" and item.user_data.liftls or nil
end

--- Lists the holes of the file `uri`, or with `is_wide` of its whole project.
function M.list(uri, is_wide)
  local holes, errors
  if is_wide then
    local found = client.ask(uri, "editor.scan", vim.empty_dict(), true)
    holes, errors = found.holes, found.errors
  else
    holes, errors = client.ask(uri, "editor.file", { uri = uri }), {}
  end
  local server, bufnr = client.of(uri)
  followed = {}
  vim.fn.setqflist({}, " ", {
    title = "liftls: " .. flow.counted(#holes, "hole"),
    items = entries(holes, server.offset_encoding),
    context = { liftls = is_wide and { root = server.root_dir or "" } or { bufnr = bufnr } },
  })
  vim.cmd("botright cwindow")
  if #errors > 0 then
    flow.warn(table.concat(errors, "\n"))
  elseif #holes == 0 then
    flow.tell("No holes.")
  end
end

--- The holes on some lines of the quickfix window, or nil in any other window.
function M.selected(first, last)
  if vim.fn.win_gettype() ~= "quickfix" then
    return nil
  end
  local holes = {}
  for _, item in ipairs(vim.list_slice(vim.fn.getqflist(), first, last)) do
    holes[#holes + 1] = hole_of(item)
  end
  return #holes > 0 and holes or flow.fail("These lines are not holes; list some with :Liftls holes")
end

--- What the current list covers. One that the user has made from ours, by :Cfilter say, has nothing.
local function scope_of(list)
  return type(list.context) == "table" and list.context.liftls or nil
end

function M.is_open()
  local list = vim.fn.getqflist({ winid = 0, context = 0 })
  return list.winid ~= 0 and (scope_of(list) or vim.iter(vim.fn.getqflist()):any(hole_of))
end

--- The list's buffers in its own order, then any others that it covers, and the items of each.
local function by_buffer(list)
  local order, items, scope = {}, {}, scope_of(list) or {}
  local function note(bufnr)
    if not items[bufnr] then
      table.insert(order, bufnr)
      items[bufnr] = {}
    end
    return items[bufnr]
  end
  for _, item in ipairs(list.items) do
    table.insert(note(item.bufnr), item)
  end
  for uri in pairs(scope_of(list) and followed or {}) do
    note(vim.uri_to_bufnr(uri))
  end
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    local server = client.attached(bufnr)
    if server and (scope.bufnr == bufnr or scope.root == (server.root_dir or "")) then
      note(bufnr)
    end
  end
  return order, items
end

--- A buffer's items as they are now. With `grows` false, only those that it had.
local function renewed(bufnr, old, grows)
  local uri = bufnr > 0 and vim.uri_from_bufnr(bufnr)
  local server = uri and client.attached(bufnr)
  if not server and grows and followed[uri] then
    -- The buffer is gone, perhaps with its fills, so the file has the truth.
    server, followed[uri] = followed[uri], nil
    return entries(client.request(server, "editor.scan", { uri = uri }).holes, server.offset_encoding)
  elseif not server or not (grows or vim.iter(old):all(hole_of)) then
    return old
  end
  followed[uri] = server
  local holes = vim.tbl_filter(function(hole)
    return grows
      or vim.iter(old):map(hole_of):any(function(one)
        return one.ref.id == hole.ref.id and one.ref["function"] == hole.ref["function"]
      end)
  end, client.ask(uri, "editor.file", { uri = uri }))
  return entries(holes, server.offset_encoding)
end

--- Brings the list up to date, for the files that are loaded.
function M.refresh()
  local list = vim.fn.getqflist({ id = 0, items = 0, context = 0, changedtick = 0 })
  if not (scope_of(list) or vim.iter(list.items):any(hole_of)) then
    return
  end
  local order, old = by_buffer(list)
  local items = {}
  for _, bufnr in ipairs(order) do
    vim.list_extend(items, renewed(bufnr, old[bufnr], scope_of(list) ~= nil))
  end
  local now = vim.fn.getqflist({ id = list.id, idx = 0, changedtick = 0, winid = 0 })
  if now.changedtick ~= list.changedtick then
    return now.id == list.id and M.refresh()
  elseif vim.deep_equal(vim.tbl_map(hole_of, items), vim.tbl_map(hole_of, list.items)) then
    return
  end
  local line = now.winid ~= 0 and vim.fn.line(".", now.winid)
  local title = "liftls: " .. flow.counted(#items, "hole")
  vim.fn.setqflist({}, "r", { id = list.id, title = title, items = items, idx = math.min(now.idx, #items) })
  if line then
    vim.api.nvim_win_set_cursor(now.winid, { math.max(1, math.min(line, #items)), 0 })
  end
end

return M
