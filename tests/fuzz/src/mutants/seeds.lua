local a, b = ...
local sum = 0
for i = 1, 6 do sum = sum + i * 2 - (i % 3) // 1 + (i & 3 | 8 ~ i << 1 >> 1) end
for x = 2, 0, -0.5 do sum = sum + x ^ 2 / 4 - -x end
while sum > 10 and not (sum <= 11) do sum = sum // 2 end
repeat sum = sum + 1 until sum >= 15 or sum == a
return sum, sum < 3, ~7 == b, math.floor(sum), math.max(sum, 2), math.sqrt(sum), math.abs(-sum)

local list, map = { 1, 2, nil, 4, ... }, { x = 1, y = 2, [3.5] = "z" }
for i = 1, 6 do list[#list + 1] = { id = i, i, i } map["k" .. i] = list[i] end
for key, value in pairs(map) do map[key] = value and nil end
for i, item in ipairs(list) do list[i] = item end
for key, value, third, fourth in next, list do map.last = third or key end
table.insert(list, map) table.remove(list)
return list, map, #list, rawget(map, "x"), table.unpack(list, 1, 3)

local Class = {}
Class.__index = Class
function Class.new(x) return setmetatable({ x = x, y = 0 }, Class) end
function Class:move(by) self.x, self.z = self.x + by, by return self end
function Class.__add(a, b) return Class.new(a.x + 1) end
function Class.__lt(a, b) return a.x < b.x end
function Class.__concat(a, b) return "joined" end
function Class.__call(self, ...) return select("#", ...), ... end
function Class.__newindex(self, key, value) rawset(self, key, value) end
local it = Class.new(1)
for i = 1, 6 do it = it:move(i) + it it.name = "a" .. it .. i it.small = it < it it(i, it) end
return it, Class.new

local count, makers = 0, {}
for i = 1, 6 do
  local own = { i }
  makers[i] = function(by) count, own = count + 1, { own[1], by } return function() return own, i end end
  if i == 5 then break end
end
local function down(n, ...) if n > 0 then return down(n - 1, n, ...) end return ... end
for i = 1, 5 do makers[i](i)() local first, second = down(i) count = count + first end
return makers[2], down(3)

local log = {}
local function guard(name) return setmetatable({}, { __close = function(_, why) log[#log + 1] = why or name end }) end
local function work(n)
  local first <close> = guard "first"
  for i in function(_, i) return i < 3 and i + 1 or nil end, nil, 0, guard "loop" do
    local inner <close> = guard(i)
    if i == n then error { i } elseif i > n then return i, log end
  end
  goto done
  ::done::
end
for n = 0, 5 do xpcall(work, tostring, n) pcall(work, n) end
return log, work

local function produce(n, ...)
  for i = 1, n do
    local held = { ... }
    pcall(function() held = coroutine.yield(i, held) end)
  end
  return "done", ...
end
local wrapped, thread = coroutine.wrap(produce), coroutine.create(produce)
for i = 1, 6 do wrapped(6, i) coroutine.resume(thread, 9, i, i) end
for i in coroutine.wrap(function() produce(4) end) do collectgarbage "step" end
return coroutine.close(thread), wrapped

local text, parts = ("ab1 "):rep(12), {}
local function replace(word) text = word .. #parts collectgarbage "step" return word:upper() end
for i = 1, 5 do
  parts[i] = (text .. "cd2 ef3" .. i):gsub("%a+", replace) .. string.format("%d", i) .. text:sub(2, 3) .. text:byte(1)
end
table.sort(parts, function(a, b) text = nil return a > b end)
return table.concat(parts, ","), type(text), tostring(parts[1]), tonumber "12"

record Ship : Unit { fuel: float = 1, path: [vec3] = { vec3(1) }, next: Ship, tag: string? }
function Ship:burn(dt: float) self.fuel, self.hp = self.fuel - dt, self.hp + 1 return self.squad.banner end
local lead: Ship = Ship { squad = Squad {} }
local function chase(ship: Ship, bFast) lead.next = ship lead.hp = lead.hp + #ship.path return ship.next end
local M = { calls = 0, [1] = lead }
for i = 1, 6 do
  local ship: Ship = Ship { squad = lead.squad, next = lead, extra = i }
  ship:burn(i) chase(ship, i % 2) Ship.burn({ fuel = 1, hp = 1, squad = M }, 1)
  M.calls = M.calls + ship.next.hp
end
return lead, chase, Ship

local total: int = 0
local box, bytes = { value = 1, 5 }, array.new("u8", 4)
local function swap(a, b) a[], b[] = b[], a[] return &total end
for i = 1, 6 do
  local own = i
  swap(&own, &box.value)[] = own
  swap(&box[1], &bytes[2])
  bytes[1] = bytes[2] + total
end
return &total, &box.value, bytes

local at, turn, points = vec3(1, 2, 3), quat(0, 0, 0, 1), array.new("vec3", 6)
for i = 1, 6 do
  at = (at + vec3(i) * 0.5 - at / 2):normalize():cross(-at + vec3(0, i, 1))
  points[i] = turn * at * at:dot(at) + points[1]
  position = vec4(at.x, at.y, #points, at:length()) * vec4(2) + vec4(vec2(i, 1).x)
end
return at, points, position

local weak = setmetatable({}, { __mode = "k" })
for i = 1, 6 do
  local key = setmetatable({}, { __gc = function(self) kept = self end })
  weak[key] = function() return key end
  if i % 3 == 0 then collectgarbage() end
end
local function inspect(a, b) return debug.getlocal(1, 2), debug.getinfo(1, "nl").name, debug.traceback() end
for i = 1, 4 do inspect(i, weak) end
return weak, inspect
