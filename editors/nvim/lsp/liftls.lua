local server = require("liftls.server")

---@type vim.lsp.Config
return {
  cmd = server.start,
  filetypes = { "python" },
  root_markers = { "pyproject.toml", ".liftls", ".git" },
  root_dir = server.root_dir,
  -- Neovim pulls diagnostics after an edit, but not after a save.
  init_options = { client = { prompts = true, push = true } },
  handlers = {
    ["workspace/applyEdit"] = require("liftls.edits").apply,
    ["liftls/didChangeHoles"] = function()
      require("liftls.views").changed()
    end,
  },
  commands = {
    ["liftls.investigateHole"] = function(command)
      local given = command.arguments[1]
      local place = { uri = given.uri, ["function"] = given["function"] }
      require("liftls.flow").run(require("liftls.inquiries").investigate, place, given.hole)
    end,
    ["liftls.pickHole"] = function(command)
      local given = command.arguments[1]
      local place = { uri = given.uri, ["function"] = given["function"] }
      require("liftls.flow").run(require("liftls.holes").pick, place, given.verb, given.identifier)
    end,
  },
}
