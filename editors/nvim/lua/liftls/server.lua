-- Finds and starts the server, and says once what to do if it is missing or dies.
local flow = require("liftls.flow")

local M = {}

-- Must equal the server's `experimental.liftls.protocol`.
M.PROTOCOL = 5

local clone = vim.fs.normalize(vim.fs.joinpath(debug.getinfo(1, "S").source:sub(2), "../../../../.."))
M.ADVICE = ("run `make install` in %s, or put liftls on the PATH"):format(clone)

local has_warned = false

--- On the PATH, in the active environment, or in the clone that holds this plugin.
---@return string?
function M.find()
  local bin = vim.fn.has("win32") == 1 and "Scripts" or "bin"
  local candidates = { "liftls" }
  if vim.env.VIRTUAL_ENV then
    table.insert(candidates, vim.fs.joinpath(vim.env.VIRTUAL_ENV, bin, "liftls"))
  end
  table.insert(candidates, vim.fs.joinpath(clone, ".venv", bin, "liftls"))
  return vim.iter(candidates):map(vim.fn.exepath):find(function(path)
    return path ~= ""
  end)
end

--- The program that would run, under the user's own `cmd` if they gave one.
---@return string?
function M.program()
  local cmd = vim.lsp.config.liftls.cmd
  if type(cmd) == "table" then
    return vim.fn.executable(cmd[1]) == 1 and vim.fn.exepath(cmd[1]) or nil
  end
  return M.find()
end

--- Neovim would only log that a server is missing, so it is not asked to start one.
function M.root_dir(bufnr, on_dir)
  local config = vim.lsp.config.liftls
  if vim.api.nvim_buf_get_name(bufnr) == "" then -- All unnamed buffers would share one URI.
    -- Writing it under a name drops the buffer's own autocommands, so this one is global.
    vim.api.nvim_create_autocmd({ "BufWritePost", "BufFilePost" }, {
      group = vim.api.nvim_create_augroup("liftls.unnamed." .. bufnr, {}),
      callback = function()
        local is_wanted = vim.api.nvim_buf_is_loaded(bufnr)
          and vim.list_contains(config.filetypes, vim.bo[bufnr].filetype)
        local is_named = is_wanted and vim.api.nvim_buf_get_name(bufnr) ~= ""
        if is_named then
          M.root_dir(bufnr, on_dir)
        end
        return is_named or not is_wanted
      end,
    })
  elseif config.cmd ~= M.start or M.find() then
    on_dir(vim.fs.root(bufnr, config.root_markers))
  elseif not has_warned then
    has_warned = true
    flow.warn(("The server was not found; %s. Then :Liftls restart"):format(M.ADVICE))
  end
end

function M.start(dispatchers, config)
  local watched = vim.tbl_extend("force", dispatchers, {
    -- Neovim's own message says nothing of what to do, so it is told of a clean exit.
    on_exit = function(code, signal)
      dispatchers.on_exit(0, 0)
      if code ~= 0 or (signal ~= 0 and signal ~= 15) then
        vim.schedule(function()
          flow.warn(
            "The server stopped unexpectedly; :Liftls restart starts it, and :Liftls log may say why."
          )
        end)
      end
    end,
  })
  config = config or {}
  return vim.lsp.rpc.start(
    { assert(M.find()), "server" },
    watched,
    { cwd = config.cmd_cwd, env = config.cmd_env }
  )
end

function M.restart()
  local clients = vim.lsp.get_clients({ name = "liftls" })
  for _, client in ipairs(clients) do
    client:stop()
  end
  vim.wait(3000, function()
    return #vim.lsp.get_clients({ name = "liftls" }) == 0
  end)
  has_warned = false
  vim.lsp.enable("liftls")
  vim.cmd.doautoall("nvim.lsp.enable FileType")
end

return M
