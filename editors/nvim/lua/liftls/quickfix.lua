-- Holes in the quickfix list, for review in bulk.
local client = require("liftls.client")
local flow = require("liftls.flow")

local M = {}

local TYPES = { error = "E", warning = "W", hint = "N" }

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

--- Lists the holes of the file `uri`, or with `is_wide` of its whole project.
function M.list(uri, is_wide)
  local holes, errors
  if is_wide then
    local found = client.ask(uri, "editor.scan", vim.empty_dict())
    holes, errors = found.holes, found.errors
  else
    holes, errors = client.ask(uri, "editor.file", { uri = uri }), {}
  end
  local items = entries(holes, client.of(uri).offset_encoding)
  vim.fn.setqflist({}, " ", { title = "liftls: " .. flow.counted(#holes, "hole"), items = items })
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
    table.insert(holes, type(item.user_data) == "table" and item.user_data.liftls or nil)
  end
  return #holes > 0 and holes or flow.fail("These lines are not holes; list some with :Liftls holes")
end

--- Takes the holes that are no longer open out of the list, for the files that are loaded.
function M.prune()
  local items, open = vim.fn.getqflist(), {}
  local function is_kept(item)
    local ref = type(item.user_data) == "table" and vim.tbl_get(item.user_data, "liftls", "ref")
    if not ref or not vim.api.nvim_buf_is_loaded(item.bufnr) then
      return true
    end
    open[ref.uri] = open[ref.uri] or client.ask(ref.uri, "editor.file", { uri = ref.uri })
    return vim.iter(open[ref.uri]):any(function(hole)
      return hole.ref.id == ref.id and hole.ref["function"] == ref["function"]
    end)
  end
  local kept = vim.tbl_filter(is_kept, items)
  if #kept < #items then
    vim.fn.setqflist({}, "r", { title = "liftls: " .. flow.counted(#kept, "hole"), items = kept })
  end
end

return M
