-- Drives the server through Neovim's own client: `nvim --clean -l test.lua`, with `perilune` on the path.
local here, game = vim.fs.dirname(arg[0]), vim.fn.tempname()
vim.fn.mkdir(game)
vim.fn.writefile({ "record Unit { health: int }", "return { Unit = Unit }" }, game .. "/units.lua")
vim.fn.writefile({ 'record Unit from "units"\r', "local unit = Unit {}\r", 'print("é😀", unit.helth)\r' }, game .. "/main.lua")
dofile(here .. "/perilune.lua")
vim.cmd "filetype on"
vim.cmd.edit(game .. "/main.lua")

local function await(what, condition) assert(vim.wait(30000, condition), "no " .. what) end
local function line(buffer, number) return vim.api.nvim_buf_get_lines(buffer, number - 1, number, true)[1] end

await("diagnostic", function() return #vim.diagnostic.get(0) == 1 end)
local warning = vim.diagnostic.get(0)[1]
assert(line(0, 3):sub(warning.col + 1, warning.end_col) == "helth", vim.inspect(warning))

vim.api.nvim_win_set_cursor(0, { 3, warning.col })
vim.lsp.buf.code_action { apply = true }
await("fix", function() return line(0, 3) == 'print("é😀", unit.health)' and #vim.diagnostic.get(0) == 0 end)

local client = vim.lsp.get_clients()[1]
local place = vim.lsp.util.make_position_params(0, client.offset_encoding)
assert(client:request_sync("textDocument/completion", place, 30000).result[1].label == "health")
assert(client:request_sync("textDocument/hover", place, 30000).result.contents.value:find "Unit.health: int")

vim.lsp.buf.rename "life"
await("rename", function() return line(0, 3):find "unit.life" ~= nil end)
assert(line(vim.fn.bufnr(game .. "/units.lua"), 1) == "record Unit { life: int }")
await("semantic token", function() return (vim.lsp.semantic_tokens.get_at_pos(0, 0, 7) or {})[1] ~= nil end)
print "ok"
