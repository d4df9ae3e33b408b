-- Leaves one of everything that an image can have. `go` then uses it all.
local task, modded = ...
local serial, random = require "perilune.serial", require "perilune.random"

record Shape { sides: int = 3, at: vec3, tags: [string], next: Shape }
record Square : Shape { area: float = math.sqrt(2) }

local yield, paused = coroutine.yield, {}
local function pause(body, ...)
  paused[#paused + 1] = coroutine.create(body)
  coroutine.resume(paused[#paused], ...)
end

local lazy = {}
for event in ("index newindex call add unm len concat lt le eq close pairs"):gmatch "%a+" do
  lazy["__" .. event] = function(...) return yield(event, ...) end
end
local a, b = setmetatable({}, lazy), setmetatable({}, lazy)

pause(function() return a.x, a[1], a:y() end)
pause(function(k) a.x, a[k] = -a, #a end, 2)
pause(function() return 1 .. a .. "x" .. b, a + 1 end)
pause(function() if a < b or a ~= b then return not (a <= b) end end)
pause(function(...) local n, c <close> = select("#", ...), a; return (function() n = n + 1; return n end)(), ... end, 1, 2, 3)
pause(function() for k, v in pairs(a) do yield(k, v) end end)
pause(function() for i = 1, 9, 2 do for k in a do yield(i, k, function() return i, k end) end end end)
pause(function(x) local r = &x; r[] = yield(r); return x end, 1)
pause(pcall, xpcall, function() local c <close> = a; error({}) end, tostring)
pause(pcall, function() local c <close> = a; local d <close> = b; error "x" end)
pause(function() local t = { yield() }; return yield(table.unpack(t)) end)
pause(error, "dead")

local data = {
  1, 2.5, "three", ("long"):rep(20), nil, vec2(1, 2), quat.IDENTITY, mat4.IDENTITY,
  [true] = array.new("vec3", 2), [a] = array.new("string", 2), [0.5] = array.new("boolean", 3),
  square = Square { tags = { "x" }, next = Shape {} }, stream = random.new(1),
  words = ("a b c"):gmatch "%a", letters = utf8.codes "ab", wrapped = coroutine.wrap(yield),
}
for i = 1, 12 do data[i * 100] = i end
data[300], data.sides = nil, &data.square.sides
local weak = setmetatable({ [data] = {}, [{}] = 1 }, { __mode = "k" })
local guard = setmetatable({}, { __gc = function() weak.gone = tostring(data) end })

task.spawn(function() task.wait(1); task.signal("bell", 1) end)
local listener = task.spawn(function() return task.wait_event("bell", 5) end)
task.spawn(function() task.join(listener) end)
task.spawn(coroutine.wrap(function() modded(task.wait_frames, 2) end))
task.spawn(function() task.wait_frames(1); for i = 1, 1e4 do data[1] = pcall(math.max, i, table.unpack { i, 2 }) end end)

function go()
  for _, thread in ipairs(paused) do
    for _ = 1, 4 do coroutine.resume(thread, b, 1) end
    coroutine.close(thread)
  end
  for key, value in pairs(data) do
    data[key] = select(2, pcall(value)) and value
    pcall(serial.encode, value)
    pcall(function() return #value, value[1] end)
  end
  for i = 1, 30 do data[-i], data[#data + 1] = i, i end
  data.sides[], guard = data.stream:int(1, 9) + math.random(9), nil
  return Square {}.area + data.square.next.sides + data.square.at.x, next(weak)
end
