-- The formats of `read` and `lines`.
local support = require "support"
local same, fails = support.same, support.fails
local path = os.tmpname()
local function holding(text)
  assert(io.open(path, "wb")):write(text):close()
  return assert(io.open(path, "rb"))
end

local file = holding "one\r\n\ntwo\nt\0ree"
same("one\r \n tw  o", file:read("l", "*L", 2, 0, "line"))
same("t\0ree nil", file:read("L", "l", "a"))
same("nil nil nil ", file:read(0), file:read(1), file:read("n"), file:read("a"))
fails("invalid format", file.read, file, "x")
fails("no integer representation", file.read, file, 1.5)
file:close()

file = holding(" 12\n-0x1F +.5e1 0x.8p1 3.x 1e+ " .. ("9"):rep(201) .. "!")
same("12 -31 5.0 1.0 3.0 x", file:read("n", "n", "n", "n", "n", 1))
same("nil nil 9!", file:read("n"), file:read("n"), file:read("a"))
file:close()

-- Lines, counts and numerals that span the blocks of the buffer.
local long = ("x"):rep(16381)
file = holding(long .. " 123456 " .. long:rep(3) .. "\n" .. long)
assert(file:read(#long) == long and file:read("n") == 123456)
assert(file:read() == " " .. long:rep(3) and file:read(1 << 20) == long)
file:close()

file = holding "1 a\n2 b\n"
local seen = ""
for number, rest in file:lines("n", "l") do seen = seen .. number .. rest end
assert(seen == "1 a2 b" and io.type(file) == "file")
file:close()

local step, _, _, opened = io.lines(path)
same("1 a 2 b", step(), step(), step())
assert(io.type(opened) == "closed file")
fails("file is already closed", step)

step, _, _, opened = io.lines(path, 1)
for _ in step, nil, nil, opened do break end
assert(io.type(opened) == "closed file")

io.input(path)
assert(io.read("n") == 1 and io.lines()() == " a" and io.lines(nil, 1)() == "2")
io.input():close()
fails("default input file is closed", io.read)
fails("attempt to use a closed file", io.lines)
assert(io.input(io.stdin) == io.stdin)

assert(os.remove(path))
fails("No such file or directory", io.lines, path)
fails("cannot open file '" .. path .. "' (No such file or directory)", io.input, path)
