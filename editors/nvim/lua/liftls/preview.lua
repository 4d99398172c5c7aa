-- Shows a diff, and asks whether to make the change.
local flow = require("liftls.flow")

local M = {}

--- `changes` have the text of each file `before` and `after`.
function M.diff(changes)
  local parts = vim.tbl_map(function(change)
    local name = vim.fn.fnamemodify(vim.uri_to_fname(change.uri), ":.")
    local hunks = (vim.text.diff or vim.diff)(change.before, change.after, { ctxlen = 2 })
    return ("--- %s\n+++ %s\n%s"):format(name, name, hunks)
  end, changes)
  return table.concat(parts)
end

--- The diff gets a window in which it can be scrolled: <CR> accepts it, and q cancels.
function M.confirmed(diff, action)
  local lines = vim.split(diff:gsub("\r\n", "\n"):gsub("\n$", ""), "\n")
  local bufnr = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, lines)
  vim.bo[bufnr].filetype, vim.bo[bufnr].modifiable, vim.bo[bufnr].bufhidden = "diff", false, "wipe"
  local width = math.min(110, vim.o.columns - 4)
  local height = math.max(1, math.min(#lines, vim.o.lines - 6))
  local window = vim.api.nvim_open_win(bufnr, true, {
    relative = "editor",
    row = math.floor((vim.o.lines - height - 4) / 2),
    col = math.floor((vim.o.columns - width - 2) / 2),
    width = width,
    height = height,
    style = "minimal",
    border = "rounded",
    title = (" %s? "):format(action),
    footer = " <CR> apply, q cancel ",
  })
  local is_accepted = false
  for key, accepts in pairs({ ["<CR>"] = true, q = false, ["<Esc>"] = false }) do
    vim.keymap.set("n", key, function()
      is_accepted = accepts
      vim.api.nvim_win_close(window, true)
    end, { buffer = bufnr, nowait = true })
  end
  flow.await(function(done)
    vim.api.nvim_create_autocmd("BufWipeout", { buffer = bufnr, callback = done })
  end)
  return is_accepted
end

--- Notes the versions of some files, and returns a check that none has changed since.
function M.pinned(uris)
  local function ticks()
    return vim.tbl_map(function(uri)
      return vim.b[vim.uri_to_bufnr(uri)].changedtick
    end, uris)
  end
  local before = ticks()
  return function()
    if not vim.deep_equal(before, ticks()) then
      flow.fail("The text has changed since the preview.")
    end
  end
end

return M
