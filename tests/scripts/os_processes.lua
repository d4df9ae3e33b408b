-- only: unix. Commands, the environment and the locale.
local support = require "support"
local same, fails = support.same, support.fails
same("true", os.execute())
same("true exit 0", os.execute("exit 0"))
same("nil exit 3", os.execute("exit 3"))
same("nil signal 15", os.execute("kill -s TERM $$"))

local pipe = assert(io.popen("echo one; echo two; exit 2"))
same("one two nil", pipe:read("l", "l", "l"))
same("nil Illegal seek 29", pipe:seek("set"))
same("nil exit 2", pipe:close())
fails("invalid mode", io.popen, "exit", "r+")

local path = os.tmpname()
same("true exit 0", assert(io.popen("cat > '" .. path .. "'", "w")):write("piped"):close())

-- A command sees what was written before it started.
local file <close> = assert(io.open(path, "a"))
file:write(" and buffered")
pipe = assert(io.popen("cat '" .. path .. "'"))
assert(pipe:read("a") == "piped and buffered" and pipe:close())

assert(os.remove(path) and os.execute("mkdir '" .. path .. "'") and os.remove(path))

-- A name is any bytes.
local latin = path .. "\xE9"
assert(io.open(latin, "w"):close() and os.rename(latin, path) and os.remove(path))
same("nil " .. latin .. ": No such file or directory 2", io.open(latin))

assert(os.getenv("PATH") and os.getenv("PERILUNE_NO_SUCH_VARIABLE") == nil and os.getenv("") == nil)
same("C C nil", os.setlocale(), os.setlocale("C", "numeric"), os.setlocale("no such locale"))
fails("invalid option 'colour'", os.setlocale, "C", "colour")
assert(math.type(os.clock()) == "float" and os.clock() >= 0)
