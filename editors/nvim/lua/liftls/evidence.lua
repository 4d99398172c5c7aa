-- The commands that gather evidence. `:Liftls cancel` stops them.
local client = require("liftls.client")
local flow = require("liftls.flow")

local M = {}

function M.verify(place)
  local result = client.ask(place.uri, "editor.verify", place, true)
  if result.is_proved then
    flow.tell(result.message)
  else
    flow.warn(result.message)
  end
end

local function show_output(text)
  local bufnr = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.split(vim.trim(text), "\r?\n"))
  vim.bo[bufnr].bufhidden, vim.bo[bufnr].modifiable = "wipe", false
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = bufnr, desc = "Close pytest's output" })
  local window = vim.api.nvim_open_win(bufnr, false, { split = "below" })
  vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(bufnr), 0 })
end

function M.trace(uri, args)
  flow.tell("Tracing the tests; :Liftls cancel stops them.")
  local result = client.ask(uri, "trace", { uri = uri, args = args }, true)
  if result.status == "passed" then
    return flow.tell(result.message)
  end
  if vim.trim(result.output) ~= "" then
    show_output(result.output)
  end
  flow.warn(result.message)
end

return M
