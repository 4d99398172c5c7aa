-- Opens a file, hovers at `cursor`, takes the actions named in `titles`, saves, and prints what it saw.
local plan = vim.json.decode(arg[1])
local seen = { offered = {} }

local function await(what, ready)
  assert(vim.wait(30000, ready, 10), "timed out waiting for " .. what)
end

local function diagnostics()
  return vim.tbl_map(function(d)
    local text = vim.api.nvim_buf_get_text(0, d.lnum, d.col, d.end_lnum, d.end_col, {})
    return { code = d.code, severity = vim.diagnostic.severity[d.severity], text = table.concat(text, "\n") }
  end, vim.diagnostic.get(0))
end

local recorded = 0
vim.api.nvim_create_autocmd("LspRequest", {
  callback = function(event)
    local request = event.data.request
    if request.method == "workspace/executeCommand" and request.type == "complete" then
      recorded = recorded + 1
    end
  end,
})

vim.cmd("filetype on")
dofile(plan.setup)
vim.cmd.edit(vim.fn.fnameescape(plan.file))
await("diagnostics", function() return #vim.diagnostic.get(0) > 0 end)
seen.before = diagnostics()

assert(vim.fn.search("\\V" .. plan.cursor, "cw") > 0)
vim.lsp.buf.hover()
await("the hover window", function() return vim.b.lsp_floating_preview ~= nil end)
local float = vim.b.lsp_floating_preview
seen.hover = table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(float), 0, -1, false), "\n")
vim.api.nvim_win_close(float, true)

for count, wanted in ipairs(plan.titles) do
  vim.ui.select = function(items, _, choose)
    seen.offered[count] = vim.tbl_map(function(item) return item.action.title end, items)
    choose(vim.iter(items):find(function(item) return item.action.title:find(wanted, 1, true) end))
  end
  vim.lsp.buf.code_action()
  await("the fill " .. wanted, function() return recorded == count end)
end

local published = false
vim.api.nvim_create_autocmd("DiagnosticChanged", { callback = function() published = true end })
vim.cmd("silent write")
await("diagnostics after the save", function() return published end)
seen.after = diagnostics()
seen.buffer = vim.api.nvim_buf_get_lines(0, 0, -1, false)
io.stdout:write(vim.json.encode(seen))
