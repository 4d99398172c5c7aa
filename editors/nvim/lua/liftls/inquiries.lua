-- Investigations and surveys, whose results are Markdown to read. `:Liftls cancel` stops them.
local client = require("liftls.client")
local flow = require("liftls.flow")

local M = {}

local function show_in_window(bufnr)
  local window = vim.fn.bufwinid(bufnr)
  if window == -1 then
    window = vim.api.nvim_open_win(bufnr, true, { split = "right" })
    vim.wo[window][0].linebreak = true
  end
  vim.api.nvim_set_current_win(window)
end

--- `uri` lets the commands that are given on the page find their server.
local function show_report(name, markdown, uri)
  local bufnr = vim.fn.bufadd("liftls://" .. name)
  local options = vim.bo[bufnr]
  options.buftype, options.swapfile, options.modeline = "nofile", false, false
  vim.fn.bufload(bufnr)
  options.modifiable = true
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, false, vim.split(vim.trim(markdown), "\n"))
  options.modifiable, options.bufhidden, options.filetype = false, "wipe", "markdown"
  vim.b[bufnr].liftls_place = { uri = uri }
  vim.keymap.set("n", "q", "<Cmd>close<CR>", { buffer = bufnr, desc = "Close the page" })
  show_in_window(bufnr)
end

---@param wanted table the argument of `liftls.investigate`, whose `uri` is a Python file
function M.run(wanted)
  flow.tell("Investigating; :Liftls cancel stops it.")
  local found = client.ask(wanted.uri, "investigate", wanted, true)
  local bufnr = vim.uri_to_bufnr(found.uri)
  -- The file quotes code and models, whose text must not pass for a modeline.
  vim.bo[bufnr].modeline = false
  show_in_window(bufnr)
  vim.cmd.checktime(tostring(bufnr))
  vim.b[bufnr].liftls_place = { uri = wanted.uri }
  if found.status == "found" or found.status == "template" then
    flow.tell(found.message)
  else
    flow.warn(found.message)
  end
end

function M.of_hole(hole)
  local name = hole["function"] and hole.ref["function"]
  M.run({ uri = hole.ref.uri, ["function"] = name, hole = hole.identifier })
end

--- With no `identifier`, the user chooses among the function's holes.
function M.investigate(place, identifier)
  if identifier then
    return M.run(vim.tbl_extend("force", place, { hole = identifier }))
  end
  local holes = client.ask(place.uri, "editor.function", place)
  if #holes == 0 then
    return flow.tell("There is no open hole here.")
  end
  local name, all = holes[1]["function"], {}
  local choices = vim.list_extend(name and { all } or {}, holes)
  local choice = flow.select(choices, ("Investigate %s:"):format(name or "this line"), function(one)
    return one == all and "Each hole in turn" or ("%s: %s"):format(one.identifier, one.message)
  end)
  if choice == all then
    M.run(place)
  elseif choice then
    M.of_hole(choice)
  end
end

function M.survey(uri)
  flow.tell("Surveying the project; :Liftls cancel stops it.")
  local found = client.ask(uri, "survey", { uri = uri }, true)
  show_report("survey", found.markdown, uri)
  flow.tell(found.message)
end

function M.project(uri)
  show_report("project", client.ask(uri, "editor.project", { uri = uri }, true).markdown, uri)
end

return M
