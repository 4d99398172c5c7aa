-- Acts as the user of a headless Neovim, and runs the flow of flows.lua that is named in the arguments.
local user = { messages = {}, prompts = {} }

function user.await(what, is_ready)
  assert(vim.wait(60000, is_ready, 10), ("no %s; messages: %s"):format(what, vim.inspect(user.messages)))
end

function user.text(bufnr)
  return table.concat(vim.api.nvim_buf_get_lines(bufnr or 0, 0, -1, false), "\n")
end

function user.sees(part)
  user.await(part, function()
    return user.text():find(part, 1, true) ~= nil
  end)
end

function user.is_told(part)
  user.await("message " .. part, function()
    return (user.messages[#user.messages] or ""):find(part, 1, true) ~= nil
  end)
  table.remove(user.messages)
end

function user.has_diagnostics(count)
  user.await(count .. " diagnostics", function()
    return #vim.diagnostic.get(0) == count
  end)
end

function user.goes_to(part)
  assert(vim.fn.search("\\V" .. part, "cw") > 0, part)
end

function user.presses(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "mx", false)
end

--- Queues what to choose or type at the next prompts.
local answers = {}
function user.answers(...)
  assert(#answers == 0, "a prompt did not come: " .. vim.inspect(answers))
  answers = { ... }
end

vim.notify = function(message)
  table.insert(user.messages, message)
end
vim.ui.input = function(options, done)
  table.insert(user.prompts, options.prompt)
  done(table.remove(answers, 1))
end
vim.ui.select = function(items, options, done)
  local wanted = table.remove(answers, 1)
  done(vim.iter(items):find(function(item)
    return (options.format_item or tostring)(item):find(wanted, 1, true)
  end))
end

vim.cmd("filetype plugin on")
vim.o.swapfile = false
dofile(arg[1])
vim.cmd.runtime("plugin/liftls.lua")
dofile(vim.fs.joinpath(vim.fs.dirname(arg[0]), "flows.lua"))[arg[2]](user)
user.answers()
io.write("done")
