local server = require("liftls.server")

local M = {}

local function check_program()
  local program = server.program()
  if not program then
    return vim.health.error("The server was not found.", { server.ADVICE })
  end
  local done = vim.system({ program, "--version" }, { text = true }):wait(30000)
  if done.code == 0 then
    vim.health.ok(("%s is at %s"):format(vim.trim(done.stdout), program))
  else
    vim.health.error(("%s does not run: %s"):format(program, vim.trim(done.stderr or "")), { server.ADVICE })
  end
end

function M.check()
  vim.health.start("liftls")
  check_program()
  if vim.lsp.is_enabled and not vim.lsp.is_enabled("liftls") then
    vim.health.warn("It is not enabled.", { 'Add vim.lsp.enable("liftls") to init.lua.' })
  end
  local clients = vim.lsp.get_clients({ name = "liftls" })
  if #clients == 0 then
    vim.health.info("No server is running. One starts for a Python buffer that has a file name.")
  end
  for _, client in ipairs(clients) do
    local where = client.root_dir or "files outside any project"
    if vim.tbl_get(client.server_capabilities, "experimental", "liftls", "protocol") == server.PROTOCOL then
      vim.health.ok("A server is running for " .. where)
    else
      vim.health.error(("The server for %s does not match this plugin."):format(where), {
        "Install both from the same version of liftls.",
      })
    end
  end
end

return M
