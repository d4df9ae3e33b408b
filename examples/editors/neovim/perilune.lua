-- Starts Perilune's language server for Lua files. Add options such as "--layouts", "engine.lua" to `cmd`.
vim.lsp.config("perilune", {
  cmd = { "perilune", "lsp" },
  filetypes = { "lua" },
  root_markers = { ".git", "mod.toml", "main.lua" },
})
vim.lsp.enable "perilune"
