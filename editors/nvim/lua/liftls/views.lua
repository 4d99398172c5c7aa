-- Keeps the session's page and our quickfix list up to date.
local flow = require("liftls.flow")
local quickfix = require("liftls.quickfix")
local session = require("liftls.session")

local M = {}

local PAUSE_MILLISECONDS = 200

local timer = assert(vim.uv.new_timer())

--- Nobody asked for this, so a refusal is no news.
local function refresh()
  flow.run(function()
    if quickfix.is_open() then
      pcall(quickfix.refresh)
    end
    pcall(session.refresh)
  end)
end

--- Some holes or sessions may have changed.
function M.changed()
  timer:start(PAUSE_MILLISECONDS, 0, vim.schedule_wrap(refresh))
end

vim.api.nvim_create_autocmd("BufWinEnter", {
  group = vim.api.nvim_create_augroup("liftls.views", {}),
  pattern = "quickfix",
  desc = "Catch up with what changed while the list was closed",
  callback = function()
    M.changed()
  end,
})

return M
