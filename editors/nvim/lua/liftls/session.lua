-- A function's session as a whole: its page, generating, finalizing and undo.
local client = require("liftls.client")
local flow = require("liftls.flow")
local preview = require("liftls.preview")

local M = {}

local PAGE = "liftls://session"

local function page_at(place)
  local page = client.ask(place.uri, "editor.page", place) or flow.fail("Put the cursor in a function first.")
  return page, { uri = page.uri, ["function"] = page["function"] }
end

local function page_buffer()
  return vim.iter(vim.api.nvim_list_bufs()):find(function(bufnr)
    return vim.api.nvim_buf_get_name(bufnr) == PAGE
  end)
end

--- Plain text, in which nothing of the user's needs escaping.
local function render(bufnr, page, place)
  local lines = { page.title, page.standing, "", "  " .. page.signature }
  for _, section in ipairs(page.sections) do
    vim.list_extend(lines, { "", section.title })
    for _, row in ipairs(section.rows) do
      table.insert(lines, "  " .. row.text)
      for _, more in ipairs(row.more) do
        table.insert(lines, "      " .. more)
      end
    end
  end
  vim.bo[bufnr].modifiable = true
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.split(table.concat(lines, "\n"), "\n"))
  vim.bo[bufnr].modifiable, vim.b[bufnr].liftls_place = false, place
end

local function new_page()
  local bufnr = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(bufnr, PAGE)
  vim.bo[bufnr].bufhidden = "wipe"
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = bufnr, desc = "Close the page" })
  vim.keymap.set("n", "<CR>", function()
    local identifier = vim.api.nvim_get_current_line():match("^  `([^`]+)`")
    vim.cmd.Liftls({ args = { "fill", identifier } })
  end, { buffer = bufnr, desc = "Fill the hole on this line" })
  return bufnr
end

function M.show(place)
  local page, named = page_at(place)
  local bufnr = page_buffer() or new_page()
  render(bufnr, page, named)
  if vim.fn.bufwinid(bufnr) == -1 then
    local window = vim.api.nvim_open_win(bufnr, true, { split = "right" })
    local options = {
      wrap = true,
      linebreak = true,
      breakindent = true,
      breakindentopt = "shift:2",
      number = false,
      signcolumn = "no",
    }
    for name, value in pairs(options) do
      vim.wo[window][0][name] = value
    end
    vim.bo[bufnr].filetype = "liftls"
  end
end

--- Brings an open page up to date.
function M.refresh()
  local bufnr = page_buffer()
  local place = bufnr and vim.b[bufnr].liftls_place
  local page = place
    and client.attached(vim.uri_to_bufnr(place.uri))
    and client.ask(place.uri, "editor.page", place)
  if page and vim.api.nvim_buf_is_valid(bufnr) and vim.deep_equal(vim.b[bufnr].liftls_place, place) then
    render(bufnr, page, place)
  end
end

function M.generate(at)
  local page, place = page_at(at)
  local check = preview.pinned({ place.uri })
  local result = page.session_id and client.ask(place.uri, "session.generate", place) or {}
  if not result.edit then
    flow.tell(("The code of %s already says all that its session does."):format(page["function"]))
  elseif preview.confirmed(result.diff, "Write this into the buffer") then
    check()
    client.ask(place.uri, "session.generate", vim.tbl_extend("force", place, { write = true }))
  end
end

--- The tests are of the draft's code, so that is written first, after its preview.
function M.tests(at)
  local page, place = page_at(at)
  if page.pending > 0 then
    M.generate(place)
    if page_at(place).pending > 0 then
      return
    end
  end
  local result = client.ask(place.uri, "editor.tests", place)
  vim.cmd.split({ vim.uri_to_fname(result.uri), magic = { file = false } })
  vim.cmd.checktime("%")
  flow.tell(result.message)
end

function M.finalize(at)
  local page, place = page_at(at)
  if page.checklist > 0 and page.checklist == #page.holes then
    place.why = flow.input(("Why reject the %s? "):format(flow.counted(page.checklist, "checklist hole")))
    if not place.why then
      return
    end
  end
  flow.tell(client.ask(place.uri, "editor.finalize", place).message)
end

function M.undo(at)
  local _, place = page_at(at)
  local revisions = client.ask(place.uri, "session.undo", place).revisions
  flow.tell(("Took back: %s %s"):format(revisions[#revisions].value, revisions[#revisions].hole or ""))
  if page_at(place).pending > 0 then
    M.generate(place)
  end
end

return M
