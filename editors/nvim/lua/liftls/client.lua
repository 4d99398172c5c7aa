-- The server's commands, and the places that they take and give.
local flow = require("liftls.flow")
local server = require("liftls.server")

local M = {}

local ATTACH_MILLISECONDS = 15000

local function attached(bufnr)
  return vim.lsp.get_clients({ name = "liftls", bufnr = bufnr })[1]
end
M.attached = attached

local function load(bufnr)
  local path = vim.api.nvim_buf_get_name(bufnr)
  if vim.fn.filereadable(path) == 0 then
    flow.fail("The file is gone, or cannot be read.")
  end
  local ok, why = pcall(vim.fn.bufload, bufnr)
  if not ok then
    -- It may be loaded all the same, and would then be edited behind its swap file's back.
    pcall(vim.api.nvim_buf_delete, bufnr, { unload = true })
    flow.fail(
      tostring(why):find("E325") and "The file has a swap file; open it yourself first."
        or ("The file cannot be loaded: %s"):format(why)
    )
  end
  vim.bo[bufnr].buflisted = true
  vim.wait(ATTACH_MILLISECONDS, function()
    return attached(bufnr) ~= nil
  end)
end

function M.name(uri)
  return vim.fn.fnamemodify(vim.uri_to_fname(uri), ":.")
end

--- The client of a file. The server edits only open documents, so this loads it if need be.
---@return vim.lsp.Client, integer bufnr
function M.of(uri)
  local bufnr = vim.uri_to_bufnr(uri)
  if not vim.api.nvim_buf_is_loaded(bufnr) then
    load(bufnr)
  end
  local client = attached(bufnr)
    or flow.fail("The server is not attached to this file; see :checkhealth liftls")
  if vim.tbl_get(client.server_capabilities, "experimental", "liftls", "protocol") ~= server.PROTOCOL then
    flow.fail("The server does not match this plugin; install both from the same version of liftls.")
  end
  return client, bufnr
end

--- Groups things that have a `uri` by their server, and names the files that no server can have.
---@return table<integer, table[]> groups, string[] skipped
function M.grouped(things)
  local groups, skipped, clients = {}, {}, {}
  for _, one in ipairs(things) do
    if clients[one.uri] == nil then
      local ok, found = pcall(M.of, one.uri)
      clients[one.uri] = ok and found.id
      if not ok then
        table.insert(skipped, ("%s is left out. %s"):format(M.name(one.uri), found))
      end
    end
    local id = clients[one.uri]
    if id then
      groups[id] = groups[id] or {}
      table.insert(groups[id], one)
    end
  end
  return groups, skipped
end

--- JSON's nulls become nil.
local function without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(without_nulls, value)
  elseif value ~= vim.NIL then
    return value
  end
end

-- For each long request that has no answer yet, a function that cancels it.
local running = {}

--- Runs `liftls.<name>` on a server. A refusal ends the flow.
---@param is_long boolean? whether `cancel` may stop it
function M.request(client, name, argument, is_long, bufnr)
  local err, result = flow.await(function(done)
    local params = { command = "liftls." .. name, arguments = { argument } }
    local is_over = false
    -- The answer may cross the cancellation, and a flow can go on only once.
    local function finish(...)
      if not is_over then
        is_over, running[finish] = true, nil
        done(...)
      end
    end
    local is_sent, id = client:request("workspace/executeCommand", params, finish, bufnr)
    if not is_sent then
      finish({ message = "The server is not running; use :Liftls restart" })
    elseif is_long then
      running[finish] = function()
        client:cancel_request(id)
        finish({ message = "Cancelled." })
      end
    end
  end)
  return err and flow.fail(err.message) or without_nulls(result)
end

--- The same on the server of the file `uri`.
function M.ask(uri, name, argument, is_long)
  local client, bufnr = M.of(uri)
  return M.request(client, name, argument, is_long, bufnr)
end

function M.cancel()
  if not next(running) then
    flow.tell("Nothing is running.")
  end
  for _, cancel in pairs(running) do
    cancel()
  end
end

--- The cursor's place, or on a session's page, its function.
function M.here()
  if vim.b.liftls_place then
    return vim.b.liftls_place
  end
  local client = attached(0)
    or flow.fail("The server is not attached to this buffer; see :checkhealth liftls")
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  return { uri = params.textDocument.uri, position = params.position }
end

--- Puts the cursor on a hole, in a window that already shows its file if there is one.
function M.reveal(hole)
  local location = { uri = hole.ref.uri, range = hole.range }
  vim.lsp.util.show_document(location, M.of(hole.ref.uri).offset_encoding, { reuse_win = true })
end

return M
