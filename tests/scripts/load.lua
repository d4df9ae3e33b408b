-- `load`, `loadfile` and `dofile`.
local support = require "support"
local same, fails = support.same, support.fails
local function pieces(...)
  local list = { ... }
  return function() return table.remove(list, 1) end
end

same("12", load(pieces("ret", "urn ", 1, "2", "", "ignored"))())
same("", load(pieces())())
same("nil (load):1: unexpected symbol near '='", load(pieces "="))
same([=[nil [string "x ="]:1: unexpected symbol near <eof>]=], load("x ="))
same("nil name:2: unexpected symbol near <eof>", load("\nx =", "=name"))
fails("reader function must return a string", assert, load(pieces({})))
fails("from the reader", assert, load(function() error("from the reader") end))
fails("function expected, got table", load, {})

local dumped = string.dump(function(a) return a * 2 end)
assert(load(dumped, "", "b")(4) == 8 and load(pieces(dumped:sub(1, 3), dumped:sub(4)))(5) == 10)
same("nil attempt to load a binary chunk (mode is 't')", load(dumped, "", "t"))
same("nil attempt to load a text chunk (mode is 'b')", load("", "", "b"))
same("nil cut: bad binary format (truncated chunk)", load(dumped:sub(1, -2), "=cut"))
assert(load("return _ENV")() == _G and load("return _ENV", "", "t", nil)() == nil)

local path = os.tmpname()
local function saved(text)
  assert(io.open(path, "wb")):write(text):close()
  return path
end
same("1 nil", dofile(saved "return 1, nil, ..."))
same("5 6", loadfile(saved "return x, ...", "t", { x = 5 })(6))
fails(":2: here", dofile, saved "\xEF\xBB\xBF#!/bin/lua\r\nerror('here')")
assert(loadfile(saved("#!lua\n" .. dumped))(1) == 2)
fails("unexpected symbol", dofile, saved "=")

local running = coroutine.wrap(dofile)
same("1", running(saved "return coroutine.yield(1) + 1, 'end'"))
same("3 end", running(2))

assert(os.remove(path))
same("nil cannot open " .. path .. ": No such file or directory", loadfile(path))
fails("cannot open", dofile, path)
-- The reason under WASI, which has no shell, is its runtime's.
local unreadable = "cannot read .: " .. (os.execute() and "Is a directory" or "")
fails(support.is_windows and "cannot open .: Permission denied" or unreadable, assert, loadfile("."))
