-- To-be-closed variables close in reverse order, however their block ends.
local support = require "support"
local same, fails = support.same, support.fails
local log = {}
local function closer(name, failure)
  return setmetatable({}, { __close = function(_, err)
    log[#log + 1] = err and name .. ":" .. err or name
    if failure then error(failure, 0) end
  end })
end
local function logged()
  local text = table.concat(log, " ")
  log = {}
  return text
end

do
  local a <close> = closer "a"
  local skipped <close> = nil
  local also_skipped <close> = false
  local b <close> = closer "b"
end
assert(logged() == "b a")

for i = 1, 3 do
  local x <close> = closer(i)
  if i == 1 then goto continue end
  if i == 2 then break end
  ::continue::
end
assert(logged() == "1 2")

local function returns(...)
  local x <close> = closer "x"
  return (function(...) log[1] = "call"; return ... end)(...)
end
same("1 nil 3", returns(1, nil, 3))
assert(logged() == "call x")

same("false second", pcall(function()
  local a <close> = closer "a"
  local b <close> = closer("b", "second")
  local c <close> = closer "c"
  error("first", 0)
end))
assert(logged() == "c:first b:first a:second")

same("false late", pcall(function()
  local a <close> = closer "a"
  local b <close> = closer("b", "late")
  return "lost"
end))
assert(logged() == "b a:late")

for _ in next, { 1, 2 }, nil, closer "ended" do end
for _ in next, { 1, 2 }, nil, closer "broken" do break end
assert(logged() == "ended broken")

local co = coroutine.create(function()
  local a <close> = closer "a"
  local b <close> = closer("b", "oops")
  coroutine.yield()
end)
coroutine.resume(co)
same("false oops", coroutine.close(co))
assert(logged() == "b a:oops")

local function crash()
  local a <close> = closer "a"
  error("crash", 0)
end
co = coroutine.create(crash)
coroutine.resume(co)
assert(logged() == "")
same("false crash", coroutine.close(co))
assert(logged() == "a:crash")
fails("crash", coroutine.wrap(crash))
assert(logged() == "a:crash")

fails("variable 'x' got a non-closable value", function() local x <close> = {} end)
fails("metamethod 'close'", function()
  local x <close> = closer "x"
  getmetatable(x).__close = nil
end)
