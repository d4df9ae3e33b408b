-- Opening modes, buffering, seeking and the life of a file.
local support = require "support"
local same, fails = support.same, support.fails
local EBADF, EINVAL, ENOENT = support.failure "EBADF", support.failure "EINVAL", support.failure "ENOENT"
local path = os.tmpname()
local function contents()
  local file <close> = assert(io.open(path))
  return file:read("a")
end

local file = assert(io.open(path, "w"))
assert(file:write("a", 1, " ", 2.5, " ", 3.0) == file and contents() == "")
assert(file:flush() and contents() == "a1 2.5 3")
same("nil " .. EBADF, file:read())
fails("Bad file descriptor", file:lines())
fails("string expected, got table", file.write, file, {})
assert(tostring(file):find("^file %(0x%x+%)$") and io.type(file) == "file" and io.type({}) == nil)
same("true", file:close())
same("file (closed) closed file", file, io.type(file))
fails("attempt to use a closed file", file.close, file)
fails("FILE* expected, got table", file.read, {})

file = assert(io.open(path, "w+b"))
file:write("0123456789")
same("10 2 23", file:seek(), file:seek("set", 2), file:read(2))
file:write("ab"):flush()
same("6 7 8 9", file:read(1), file:seek("cur"), file:seek("end", -2), file:seek("cur", 1))
same("nil " .. EINVAL, file:seek("set", -1))
same("9", file:read("a"))
fails("invalid option 'middle'", file.seek, file, "middle")
file:close()
assert(contents() == "0123ab6789")

assert(io.open(path, "r+")):write("X"):close()
file = assert(io.open(path, "a+"))
assert(file:read(2) == "X1" and file:seek("set"))
file:write("!"):close()
assert(contents() == "X123ab6789!")

-- A reader sees what a writer adds after the end, as soon as the buffering lets it out.
local reader, writer = assert(io.open(path)), assert(io.open(path, "a"))
same("nil " .. EBADF, reader:write("x"))
assert(writer:seek() == 11 and #reader:read("a") == 11)
assert(writer:setvbuf("line") and writer:write("a") and reader:read("a") == "")
assert(writer:write("b\nc") and reader:read("a") == "ab\n")
assert(writer:setvbuf("no") and writer:write("d") and reader:read("a") == "cd")
reader:close()
writer:close()

local function forget() assert(io.open(path, "w")):write("collected") end
forget()
collectgarbage()
assert(contents() == "collected")

io.output(path)
assert(io.write("default") == io.output() and io.flush() and io.close() and contents() == "default")
fails("default output file is closed", io.write)
io.output(io.stdout)
same("nil cannot close standard file", io.close())
assert(io.type(io.stdout) == "file" and getmetatable(io.stderr).__name == "FILE*")

for _, mode in ipairs { "", "x", "rw", "rb+", "+" } do fails("invalid mode", io.open, path, mode) end
local accented = path .. "\u{E9}\u{1F319}"
assert(os.rename(path, accented) and io.open(accented):close() and os.remove(accented))
same("nil " .. accented .. ": " .. ENOENT, io.open(accented))
same("nil " .. path .. ": " .. ENOENT, os.remove(path))
same("nil " .. ENOENT, os.rename(path, accented))

file = io.tmpfile()
local large = ("0123456789"):rep(4000)
file:write("<", large, ">"):seek("set")
assert(file:read("a") == "<" .. large .. ">" and file:close())
