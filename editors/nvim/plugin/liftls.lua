if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("liftls needs Neovim 0.11 or later.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Liftls", function(command)
  require("liftls.commands").run(command)
end, {
  nargs = "*",
  range = true,
  desc = "Review holes and work on the function's session",
  complete = function(lead, line)
    return require("liftls.commands").complete(lead, line)
  end,
})
