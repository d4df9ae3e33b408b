-- What only a C host does on Windows. It runs in a folder with `sample.dll`.
for _ = 1, 1000 do assert(select(2, pcall(fail, "no")) == "no 7 0.5") end
local paused = coroutine.wrap(pause_once)
paused()
assert(select(2, paused "resumed") == 42)

local sample = require "sample"
assert(select(3, package.loadlib(".\\sample.dll", "absent")) == "init")
assert(select(3, package.loadlib(".\\absent.dll", "*")) == "open")

-- A file keeps its mode once C has it.
for mode, expected in pairs { w = "a\r\nb\r\n", wb = "a\nb\n" } do
  local file = assert(io.open("file", mode))
  sample.append(file:write "a\n", "b\n")
  assert(file:seek() == #expected and select(3, file:seek("set", -1)) == 22 and file:close())
  local written <close> = assert(io.open("file", "rb"))
  assert(written:read "a" == expected)
end
-- `type` writes both lines at once, so reading the first fetches the second too.
assert(assert(io.open("file", "w")):write("one\ntwo\n"):close())
local pipe = assert(io.popen "type file& exit 3")
assert(pipe:read() == "one" and sample.next_byte(pipe) == ("t"):byte() and pipe:read "a" == "wo\n")
assert(select(3, pipe:close()) == 3)
