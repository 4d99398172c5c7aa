-- Runs a flow of requests and prompts as straight-line code, in a coroutine.
local M = {}

function M.tell(message, level)
  vim.notify("liftls: " .. message, level or vim.log.levels.INFO)
end

function M.warn(message)
  M.tell(message, vim.log.levels.WARN)
end

--- Ends the flow with a message.
function M.fail(message)
  error(message, 0)
end

function M.run(work, ...)
  coroutine.wrap(function(...)
    local ok, why = pcall(work, ...)
    if not ok then
      M.warn(tostring(why))
    end
  end)(...)
end

--- Waits until `start` has called back, whether it does so at once or later.
function M.await(start)
  local thread = assert(coroutine.running())
  start(vim.schedule_wrap(function(...)
    assert(coroutine.resume(thread, ...))
  end))
  return coroutine.yield()
end

function M.select(items, prompt, format_item)
  return (
    M.await(function(done)
      vim.ui.select(items, { prompt = prompt, format_item = format_item, kind = "liftls" }, done)
    end)
  )
end

---@return string? text nil if it was cancelled or left empty
function M.input(prompt, default)
  local text = M.await(function(done)
    vim.ui.input({ prompt = prompt, default = default }, done)
  end)
  return text and vim.trim(text) ~= "" and text or nil
end

function M.counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

return M
