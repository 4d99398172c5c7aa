-- `:Liftls` and its subcommands.
local client = require("liftls.client")
local evidence = require("liftls.evidence")
local flow = require("liftls.flow")
local holes = require("liftls.holes")
local inquiries = require("liftls.inquiries")
local quickfix = require("liftls.quickfix")
local session = require("liftls.session")

local M = {}

--- The holes that a command is about: lines of the quickfix list, or of the buffer.
--- With no range, `is_whole` means all lines, and otherwise the cursor's.
local function chosen(command, is_whole)
  local first, last = command.line1, command.line2
  if command.range == 0 and is_whole then
    first, last = 1, vim.fn.line("$")
  end
  local listed = quickfix.selected(first, last)
  if listed then
    return listed
  end
  local uri = client.here().uri
  local is_page = vim.b.liftls_place
  return vim.tbl_filter(function(hole)
    local line = hole.range.start.line + 1
    return is_page and hole.ref["function"] == is_page["function"]
      or not is_page and first <= line and line <= last
  end, client.ask(uri, "editor.file", { uri = uri }))
end

--- In the quickfix window, the function of the hole under the cursor.
local function place(command)
  local listed = quickfix.selected(command.line1, command.line1)
  return listed and { uri = listed[1].ref.uri, ["function"] = listed[1].ref["function"] } or client.here()
end

local function on_place(work)
  return function(command)
    work(place(command))
  end
end

local subcommands = {
  next = on_place(holes.next),
  session = on_place(session.show),
  generate = on_place(session.generate),
  tests = on_place(session.tests),
  verify = on_place(evidence.verify),
  trace = function(command)
    evidence.trace(place(command).uri, vim.list_slice(command.fargs, 2))
  end,
  investigate = function(command)
    local listed = quickfix.selected(command.line1, command.line1)
    if listed then
      inquiries.of_hole(listed[1])
    else
      inquiries.investigate(client.here(), command.fargs[2])
    end
  end,
  ask = function(command)
    inquiries.run({ uri = place(command).uri, question = command.args:match("^%S+%s+(.*)") })
  end,
  survey = function(command)
    inquiries.survey(place(command).uri)
  end,
  project = function(command)
    inquiries.project(place(command).uri)
  end,
  cancel = client.cancel,
  finalize = on_place(session.finalize),
  undo = on_place(session.undo),
  fill = function(command)
    local listed = quickfix.selected(command.line1, command.line1)
    if listed then
      holes.answer(listed[1])
    else
      holes.pick(client.here(), nil, command.fargs[2])
    end
  end,
  accept = function(command)
    local rule = command.fargs[2]
    local found = vim.tbl_filter(function(hole)
      return not rule or hole.code == rule
    end, chosen(command, true))
    if rule and #found == 0 then
      flow.fail(("None of these holes is of the rule `%s`."):format(rule))
    end
    local is_picked = vim.fn.win_gettype() == "quickfix"
      and command.range > 0
      and command.line1 == command.line2
    holes.accept(found, { bulk = not is_picked, rule = rule })
  end,
  reject = function(command)
    if command.range == 0 and vim.fn.win_gettype() ~= "quickfix" then
      return holes.pick(client.here(), "reject", command.fargs[2])
    end
    local found = chosen(command, false)
    holes.reject(#found > 0 and found or flow.fail("These lines have no hole."))
  end,
  unreject = holes.unreject,
  holes = function(command)
    quickfix.list(place(command).uri, false)
  end,
  scan = function(command)
    quickfix.list(place(command).uri, true)
  end,
  restart = require("liftls.server").restart,
  log = function()
    vim.cmd.split(vim.fn.fnameescape(vim.lsp.log.get_filename()))
  end,
}

local READ_ONLY = { "session", "holes", "scan", "restart", "log", "cancel", "survey" }

local function names()
  local found = vim.tbl_keys(subcommands)
  table.sort(found)
  return found
end

function M.run(command)
  flow.run(function()
    local name = command.fargs[1] or flow.select(names(), "liftls:")
    if name and not subcommands[name] then
      flow.fail(("There is no subcommand `%s`; use one of %s."):format(name, table.concat(names(), ", ")))
    elseif name then
      subcommands[name](command)
    end
    if name and not vim.list_contains(READ_ONLY, name) then
      quickfix.refresh()
      session.refresh()
    end
  end)
end

function M.complete(lead, line)
  local is_first = line:match("Liftls%s+%S*$")
  return vim.tbl_filter(function(name)
    return is_first and vim.startswith(name, lead)
  end, names())
end

return M
