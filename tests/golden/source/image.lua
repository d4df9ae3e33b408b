-- Leaves a state with every kind of node and every library function. `go_on` prints what has become of it.
local serial, random, reflect = require "perilune.serial", require "perilune.random", require "perilune.reflect"

record Unit { name: string, hp: int = 10, at: vec3, path: [vec2] }
record Boss : Unit { rage: float = math.sqrt(2) }
function Unit:hurt(n) self.hp = self.hp - n; return self.hp end

local boss = Boss { name = "ogre", path = { vec2(1, 2) } }
local hp, stream, words = &boss.hp, random.new(7), ("one two three"):gmatch "%a+"
local mixed = { 1, 2.5, ("long "):rep(12), quat.from_rotation_z(1), mat3.IDENTITY, x = 1, [boss] = true, [0.5] = vec4(1) }
for i = 1, 20 do mixed[i * 1000] = i end
mixed[3000] = nil
local steps = { (utf8.codes "a"), (utf8.codes("a", true)), (ipairs {}), (io.lines()) }
local cache = setmetatable({ [boss] = "kept" }, { __mode = "k" })
local guard = setmetatable({}, { __gc = function() print "finalized" end })
local shown = tostring(boss)

local lazy = setmetatable({}, {
  __index = coroutine.yield,
  __concat = function() return coroutine.yield() end,
  __pairs = function() return coroutine.yield() end,
  __close = function(_, problem) print("closed", problem, coroutine.yield()) end,
})
function package.preload.slow() return coroutine.yield() end

local threads = {}
for i, body in ipairs {
  function(...) local n = 0; local function count() n = n + 1 end; count(); coroutine.yield(); count(); return n, ... end,
  function() return "a" .. lazy .. "b" end,
  function() return lazy.field end,
  function() return pairs(lazy) end,
  function() return require "slow" end,
  function() return pcall(function() local held <close> = lazy; error("thrown", 0) end) end,
  function() for i = 1, 3 do for _, v in ipairs { 4, 5 } do if i == 2 then return coroutine.yield(), i, v end end end end,
} do
  threads[i] = coroutine.create(body)
  coroutine.resume(threads[i], "extra", 2)
end
debug.sethook(threads[1], function() hp[] = hp[] + 1 end, "r")
words(); stream:float(); math.random()

function go_on()
  for _, thread in ipairs(threads) do print(coroutine.resume(thread, "in")) end
  print(boss:hurt(3), hp[], boss.path[1], Boss {}.rage, tostring(boss) == shown, cache[boss])
  print(words(), stream:int(1, 1000), math.random(1000), #steps, type(reflect), #serial.decode(serial.encode { 1 }))
  for key, value in pairs(mixed) do io.write(tostring(key == boss or key), "=", tostring(value), " ") end
  guard = print()
  collectgarbage()
end
