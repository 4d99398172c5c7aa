-- Fills or rejects holes: choose one, type a value, or take many at once.
local client = require("liftls.client")
local flow = require("liftls.flow")
local inquiries = require("liftls.inquiries")
local preview = require("liftls.preview")

local M = {}

-- The revisions that the latest rejection made.
local last_rejection = {}

--- Asks each project's server about its own holes, or other `field`, and adds the answers up.
local function ask_all(name, refs, more, field)
  local groups, skipped = client.grouped(refs)
  local total = { count = 0, skipped = skipped, notes = {}, files = {}, undo = {} }
  for _, own in pairs(groups) do
    local outcome =
      client.ask(own[1].uri, name, vim.tbl_extend("force", { [field or "holes"] = own }, more or {}))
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

--- `uris` are the files that the fills change, where some may be out of sight.
local function fill(refs, uris, skipped)
  local outcome = ask_all("editor.fill", refs)
  vim.list_extend(outcome.skipped, skipped or {})
  local hidden = vim.tbl_filter(function(uri)
    local bufnr = vim.uri_to_bufnr(uri)
    return vim.bo[bufnr].modified and vim.fn.bufwinid(bufnr) == -1
  end, uris or {})
  if #hidden > 0 then
    local names = table.concat(vim.tbl_map(client.name, hidden), ", ")
    table.insert(outcome.notes, ("Unsaved in hidden buffers: %s; :wall saves them."):format(names))
  end
  report(outcome, "Filled %s.")
end

local function uris_of(things)
  return vim.tbl_map(function(one)
    return one.uri
  end, things)
end

local function is_rejectable(hole)
  return hole.rejectable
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
  if not vim.iter(holes):any(is_rejectable) then
    flow.fail("Only a hole in a function can be rejected; silence any other with an ignore comment.")
  end
  local what = #holes == 1 and holes[1].identifier or flow.counted(#holes, "hole")
  local why = flow.input(("Why reject %s? "):format(what))
  if why then
    local refs = vim.tbl_map(function(hole)
      return hole.ref
    end, holes)
    local outcome = ask_all("editor.reject", refs, { why = why })
    last_rejection = outcome.count > 0 and outcome.undo or last_rejection
    report(outcome, "Rejected %s.")
  end
end

function M.unreject()
  if #last_rejection == 0 then
    return flow.tell("There is no rejection to take back.")
  end
  local outcome = ask_all("editor.unreject", last_rejection, {}, "rejections")
  last_rejection = outcome.count == 0 and last_rejection or {}
  report(outcome, "Took back the rejection of %s.")
end

--- `verb` skips the choice: it is "write" or "reject".
function M.answer(hole, verb)
  local choices = vim.list_slice(hole.fills)
  if hole.advice then
    table.insert(choices, { title = "Write your own...", verb = "write" })
  end
  if hole.rejectable then
    table.insert(choices, { title = "Reject with a reason...", verb = "reject" })
  end
  if #choices == 0 then
    return flow.tell(
      hole.message .. " It has no fill; mend it by hand, or silence it with an ignore comment."
    )
  end
  table.insert(choices, { title = "Investigate", verb = "investigate" })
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
  elseif choice.verb == "investigate" then
    inquiries.of_hole(hole)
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
    return ("%s%s: %s"):format(
      one.identifier,
      one.optional and " (optional: nothing is wrong)" or "",
      one.message
    )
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
  local refs, unsafe = {}, 0
  for _, hole in ipairs(holes) do
    local best = hole.fills[1]
    if best then
      table.insert(refs, best.ref)
      unsafe = unsafe + (best.caveat and 1 or 0)
    end
  end
  if #refs == 0 then
    return flow.tell("None of these holes has a suggestion.")
  end
  local groups, unloadable = client.grouped(refs)
  refs = vim.iter(vim.tbl_values(groups)):flatten():totable()
  local check, planned = preview.pinned(uris_of(refs)), ask_all("editor.preview", refs)
  vim.list_extend(planned.skipped, unloadable)
  if planned.count == 0 then
    return report(planned, "")
  end
  local action = "Apply "
    .. flow.counted(planned.count, "fill")
    .. (unsafe > 0 and (" (%d unsafe: may change behaviour)"):format(math.min(unsafe, planned.count)) or "")
  local skips = vim.tbl_map(function(why)
    return ("# Skipped: %s\n"):format(why)
  end, planned.skipped)
  if preview.confirmed(table.concat(skips) .. preview.diff(planned.files), action) then
    check()
    fill(refs, uris_of(planned.files), unloadable)
  end
end

return M
