-- What `lua.exe` does differently from `lua`. It runs in an empty folder, with TZ=EST5EDT.
local support = require "support"
local same, fails = support.same, support.fails

local function put(mode, bytes, path) assert(io.open(path or "file", mode)):write(bytes):close() end
local function get(mode, path)
  local file <close> = assert(io.open(path or "file", mode))
  return file:read "a"
end

-- Text mode.
put("w", "a\nb\r\n")
assert(get "rb" == "a\r\nb\r\r\n" and get "r" == "a\nb\r\n")
put("a", "c\n")
assert(get "rb" == "a\r\nb\r\r\nc\r\n")
put("wb", "a\rb\r\n\r")
assert(get "r" == "a\rb\n\r")
put("wb", "a\r\n\26b")
assert(get "r" == "a\n" and get "rb" == "a\r\n\26b")
put("wb", "return '\26'\r\n")
assert(dofile "file" == "\26")
local scratch = io.tmpfile()
same("2", scratch:write "a\n":seek())

-- A line break may span two blocks of the buffer, and positions are those in the file.
for length = 16381, 16385 do
  local line = ("x"):rep(length)
  put("wb", line .. "\r\n12\r\nlast")
  for _, buffering in ipairs { "full", "no" } do
    local file <close> = assert(io.open "file")
    file:setvbuf(buffering)
    assert(file:read "L" == line .. "\n" and file:seek() == length + 2)
    assert(file:read "n" == 12 and file:seek() == length + 4 and file:read "a" == "\nlast")
  end
end
put("wb", "one\r\ntwo\r\n")
local file = assert(io.open("file", "r+"))
assert(file:read() == "one" and file:write "2\n" and file:close() and get "rb" == "one\r\n2\r\n\r\n")
same("one", io.lines "file"())
collectgarbage()

-- Names, and the errors of C.
local moon = "\u{43B}\u{443}\u{43D}\u{430} \u{1F319}.lua"
put("w", "return 7", moon)
assert(dofile(moon) == 7 and os.rename(moon, moon .. "2") and os.remove(moon .. "2"))
same("nil no\\file: No such file or directory 2", io.open "no\\file")
same("nil .: Permission denied 13", io.open ".")
put("w", "other", "other")
same("nil File exists 17", os.rename("file", "other"))
assert(get("r", "other") == "other")
file = assert(io.open "file")
same("nil file: Permission denied 13", os.remove "file")
same("nil Invalid argument 22", file:seek("set", -1))
file:close()
local name = os.tmpname()
assert(os.rename("other", name) and os.remove(name))
assert(io.open("NUL", "w"):write "lost":close() and loadfile "NUL")

-- Commands.
same("true", os.execute())
same("nil exit 3", os.execute "exit 3")
local pipe = assert(io.popen "echo one& echo two& exit 2")
assert(pipe:read "a" == "one\ntwo\n")
same("nil exit 2", pipe:close())
assert(io.popen("echo one", "rb"):read "a" == "one\r\n" and io.popen("echo one", "rt"):read "a" == "one\n")
fails("invalid mode", io.popen, "exit", "r+")
local command = ('%s -e "io.open(\'%s\', \'wb\'):write(io.read \'a\'):close()"'):format(arg[-1], moon)
same("true exit 0", assert(io.popen(command, "w")):write "a\nb":close())
assert(get("rb", moon) == "a\nb")

-- Local time.
-- Wine's C library cuts the zone's name to two letters.
same("2020-06-30 20:00 -0400 ED", (os.date("%F %R %z %Z", 1593561600):gsub("T$", "")))
same("1577854800", os.time { year = 2020, month = 1, day = 1, hour = 0 })
assert(os.date("*t", 1593561600).isdst and not os.date("*t", 1577854800).isdst)

-- Search paths, of which LUA_PATH ends in `!\mods\?.lua;;`.
local folder = arg[-1]:match "^(.*)\\"
for _, template in ipairs { "mods\\?.lua", "lua\\?.lua", "?\\init.lua" } do
  assert(package.path:find(";" .. folder .. "\\" .. template .. ";", 1, true), package.path)
end
assert(package.cpath:find(folder .. "\\?.dll;", 1, true) == 1, package.cpath)
