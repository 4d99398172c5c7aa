-- Fills or rejects holes: choose one, type a value, or take many at once.
local client = require("liftls.client")
local flow = require("liftls.flow")
local preview = require("liftls.preview")

local M = {}

-- The sessions that the latest rejection changed.
M.last_rejection = {}

--- Asks each project's server about its own holes, and adds the answers up.
local function ask_all(name, refs, more)
  local groups, total = {}, { count = 0, skipped = {}, notes = {}, files = {}, undo = {} }
  for _, ref in ipairs(refs) do
    local id = client.of(ref.uri).id
    groups[id] = groups[id] or {}
    table.insert(groups[id], ref)
  end
  for _, own in pairs(groups) do
    local outcome = client.ask(own[1].uri, name, vim.tbl_extend("force", { holes = own }, more or {}))
    for key, value in pairs(outcome) do
      total[key] = key == "count" and total.count + value or vim.list_extend(total[key] or {}, value)
    end
  end
  return total
end

local function report(outcome, summary)
  if #outcome.skipped > 0 then
    flow.warn(table.concat(outcome.skipped, "\n"))
  end
  if outcome.count > 0 then
    flow.tell(
      table.concat({ summary:format(flow.counted(outcome.count, "hole")), unpack(outcome.notes) }, " ")
    )
  end
end

local function fill(refs)
  report(ask_all("editor.fill", refs), "Filled %s.")
end

--- Asks again, with the server's reason, until the value fits or the user gives up.
local function write(hole)
  local prompt, value = hole.advice .. ": ", nil
  while true do
    value = flow.input(prompt, value)
    if not value then
      return
    end
    local ref = vim.tbl_extend("force", hole.ref, { value = value })
    local reason = client.ask(ref.uri, "editor.check", ref).reason
    if not reason then
      return fill({ ref })
    end
    prompt = reason .. " Try again: "
  end
end

function M.reject(holes)
  local what = #holes == 1 and holes[1].identifier or flow.counted(#holes, "hole")
  local why = flow.input(("Why reject %s? "):format(what))
  if why then
    local refs = vim.tbl_map(function(hole)
      return hole.ref
    end, holes)
    local outcome = ask_all("editor.reject", refs, { why = why })
    M.last_rejection = outcome.undo
    report(outcome, "Rejected %s.")
  end
end

--- `verb` skips the choice: it is "write" or "reject".
function M.answer(hole, verb)
  local choices = vim.list_slice(hole.fills)
  if hole.advice then
    table.insert(choices, { title = "Write your own...", verb = "write" })
  end
  table.insert(choices, { title = "Reject with a reason...", verb = "reject" })
  local choice = verb and { verb = verb }
    or flow.select(choices, hole.message, function(one)
      return one.detail and ("%s (%s)"):format(one.title, one.detail) or one.title
    end)
  if not choice then
    return
  elseif choice.verb == "write" then
    write(hole)
  elseif choice.verb == "reject" then
    M.reject({ hole })
  else
    fill({ choice.ref })
  end
end

function M.pick(place, verb, identifier)
  local holes = vim.tbl_filter(function(hole)
    return verb ~= "write" or hole.advice
  end, client.ask(place.uri, "editor.function", place))
  if #holes == 0 then
    return flow.tell("There is no open hole here.")
  end
  local hole = vim.iter(holes):find(function(one)
    return one.identifier == identifier
  end) or flow.select(holes, ("Holes of %s:"):format(holes[1]["function"] or "this line"), function(one)
    return ("%s: %s"):format(one.identifier, one.message)
  end)
  if hole then
    M.answer(hole, verb)
  end
end

function M.next(place)
  local hole = client.ask(place.uri, "editor.next", place)
  if not hole then
    return flow.tell("This file has no open hole.")
  end
  client.reveal(hole)
  M.answer(hole)
end

--- Shows the best fill of each hole as one diff, and makes it one edit.
function M.accept(holes)
  local refs, uris, unsafe = {}, {}, 0
  for _, hole in ipairs(holes) do
    local best = hole.fills[1]
    if best then
      client.of(best.ref.uri)
      table.insert(refs, best.ref)
      table.insert(uris, best.ref.uri)
      unsafe = unsafe + (best.caveat and 1 or 0)
    end
  end
  if #refs == 0 then
    return flow.tell("None of these holes has a suggestion.")
  end
  local check, planned = preview.pinned(uris), ask_all("editor.preview", refs)
  if planned.count == 0 then
    return report(planned, "")
  end
  local action = "Apply "
    .. flow.counted(planned.count, "fill")
    .. (unsafe > 0 and (" (%d unsafe)"):format(unsafe) or "")
  if preview.confirmed(preview.diff(planned.files), action) then
    check()
    fill(refs)
  end
end

return M
