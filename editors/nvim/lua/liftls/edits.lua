-- Applies the server's edits to every buffer, or to none.
local M = {}

--- Neovim checks only the first document's version, and reports success even if it skips the edit.
---@return string? reason
local function obstacle(bufnr, version)
  local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(bufnr), ":.")
  if type(version) == "number" and version ~= vim.lsp.util.buf_versions[bufnr] then
    return name .. " has changed"
  elseif not pcall(vim.fn.bufload, bufnr) then
    return name .. " cannot be loaded"
  elseif not vim.bo[bufnr].modifiable then
    return name .. " is not modifiable"
  end
end

--- The documents of an edit, each with the version that it is for.
local function documents(edit)
  local found = {}
  for _, change in ipairs(edit.documentChanges or {}) do
    table.insert(found, change.textDocument)
  end
  for uri in pairs(edit.changes or {}) do
    table.insert(found, { uri = uri })
  end
  return found
end

function M.apply(_, params, context)
  for _, document in ipairs(documents(params.edit)) do
    local why = obstacle(vim.uri_to_bufnr(document.uri), document.version)
    if why then
      return { applied = false, failureReason = why }
    end
  end
  local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
  local ok, why = pcall(vim.lsp.util.apply_workspace_edit, params.edit, encoding)
  return { applied = ok, failureReason = not ok and tostring(why) or nil }
end

return M
