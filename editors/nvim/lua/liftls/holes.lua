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
  local total = { count = 0, skipped = skipped, notes = {}, files = {}, fills = {}, left_out = {}, undo = {} }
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
local function fill(refs, scope, uris, skipped)
  local outcome = ask_all("editor.fill", refs, scope)
  vim.list_extend(outcome.notes, outcome.left_out)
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

local function has_fill(hole)
  return #hole.fills > 0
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

--- What a preview leaves out, and then each of its fills, the unsafe ones first.
local function comments(planned, unsafe, safe)
  local lines = vim.list_slice(planned.left_out)
  for _, why in ipairs(planned.skipped) do
    table.insert(lines, "Skipped: " .. why)
  end
  for _, planned_fill in ipairs(vim.list_extend(vim.list_slice(unsafe), safe)) do
    local file = #planned.files > 1 and client.name(planned_fill.uri) .. " " or ""
    local where = file .. (planned_fill["function"] or "(top level)")
    table.insert(lines, ("%s: %s (%s)"):format(where, planned_fill.title, planned_fill.detail))
    lines[#lines + 1] = planned_fill.caveat and "    " .. planned_fill.caveat
  end
  return table.concat(vim.tbl_map(function(line)
    return ("# %s\n"):format((line:gsub("\n", " ")))
  end, lines))
end

--- Shows the holes' fills as one diff, and makes it one edit.
---@param scope { bulk: boolean, rule: string? } with `bulk`, the server chooses as `fix --unsafe` does
function M.accept(holes, scope)
  if not vim.iter(holes):any(has_fill) then
    return flow.tell("None of these holes has a suggestion.")
  end
  local groups, unloadable = client.grouped(vim.tbl_map(function(hole)
    return (hole.fills[1] or hole).ref
  end, holes))
  local refs = vim.iter(vim.tbl_values(groups)):flatten():totable()
  local check, planned = preview.pinned(uris_of(refs)), ask_all("editor.preview", refs, scope)
  vim.list_extend(planned.skipped, unloadable)
  if planned.count == 0 then
    report(planned, "")
    return #planned.left_out > 0 and flow.tell("Nothing was filled. " .. table.concat(planned.left_out, " "))
  end
  local unsafe, safe = {}, {}
  for _, planned_fill in ipairs(planned.fills) do
    table.insert(planned_fill.caveat and unsafe or safe, planned_fill)
  end
  local action = ("Apply %s (%d safe, %d unsafe)"):format(flow.counted(planned.count, "fill"), #safe, #unsafe)
  if preview.confirmed(comments(planned, unsafe, safe) .. preview.diff(planned.files), action) then
    check()
    fill(refs, scope, uris_of(planned.files), unloadable)
  end
end

return M
