-- Each line after this head is a statement that `steps.rs` runs in a loop over `i`, in every mode.
local long, list, holes = ("x"):rep(600), {}, {}
for i = 1, 40 do list[i] = i end
for i = 1, 400 do holes[i], holes[-i] = i, i end
for i = 1, 400 do if i % 70 ~= 0 then holes[i], holes[-i] = nil, nil end end
local function pass(...) return ... end
local function tail(...) return pass(...) end
local function floor(x) return math.floor(x) end
local function pick(...) return select(2, ...) end
local function inheriting(depth, top)
  for _ = 1, depth do top = setmetatable({}, { __index = top, __newindex = top }) end
  return top
end
local near, edge, far = inheriting(2, { x = 1, 7 }), inheriting(7, { x = 1, 7 }), inheriting(20, { x = 1, 7 })
local mixed = { near, edge, far, inheriting(6, { x = 1 }), inheriting(90, { x = 1 }), { x = 1 }, { y = 1, x = 2 }, "text" }
local proxy = setmetatable({}, { __index = function() return pass end, __newindex = pass, __call = pass, __close = pass,
  __add = pass, __lt = pass, __len = rawlen, __concat = pass })
local native_proxy = setmetatable({}, { __index = rawget, __newindex = rawequal, __add = rawequal, __call = select })
local generator = coroutine.wrap(function(...) while true do coroutine.yield(...) end end)
local thread = coroutine.create(function() while true do coroutine.yield(table.unpack(list)) end end)
local v, q, m = vec3(1, 2, 3), quat.identity(), mat4.identity()
record Base { n: int, next: Base? }
record Derived : Base { f: float }
local unit: Base, floats, x = Derived {}, array.new("float", 8), nil
--
x = i + 1.5 * i // 2 % 7 ^ 2
x = 1e300 % (i + 0.5) + math.fmod(1e200, i + 0.5) + math.fmod(i, 3) + math.fmod(i + 0.5, 3)
x = math.floor(i / 3) + math.ceil(i / 3) + math.abs(-i) + math.sqrt(i) + floor(i / 2)
x = math.sin(i) + math.cos(i) + math.exp(1) + math.atan(i, 2) + math.min(i, 3) + math.max(i, 3, 4, 5)
x = type(i) .. select("#", i, i) .. select(2, i, i) .. tostring(assert(i, "message"))
x = select(2, table.unpack(list)) + pick(table.unpack(list)) + assert(table.unpack(list))
x = { pass(table.unpack(list)) }
x = tail(table.unpack(list, 2, 30))
x = tail(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17)
x = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, i, name = i }
x = {} x.a, x.b, x.c, x.d, x.e = 1, 2, 3, 4, 5 x.__index = x
x = {} for k = 1, 20 do x[k], x[-k], x["k" .. k], x[k + 0.5] = k, k, k, k end
x = {} for k = 20, 1, -1 do x[k] = k end for k in pairs(x) do x[k] = nil end
x = {} rawset(x, list, 1) rawset(x, 1, rawget(x, list)) x = rawequal(long, long .. "") or rawequal(x, i)
x = {} table.insert(x, 1) table.insert(x, 1, 2) table.remove(x) table.remove(x, 1)
for _, value in ipairs(list) do x = value end
for _, value in pairs(holes) do x = value end
for _, value, _ in pairs(holes) do x = value end
for _, value in ipairs(floats) do x = value end for _, value in pairs(floats) do x = value end
for value in next, holes do x = next(holes, value) end
for value in ("a b"):gmatch "%a" do x = value end
local k = 0 while k < 5 do k = k + 1 end repeat k = k - 0.5 until k < 0 for _ = 1, 2, 0.25 do end
x = near.x + edge.x + far.x + near[1] + edge[1] + far[1]
x = near.absent or edge.absent or far.absent
near.x, edge.x, far.x = i, i, i
for _, object in ipairs(mixed) do x = object.x or object.absent end
for _, object in ipairs(mixed) do local key = "x" x = object[key] end
proxy.x = proxy.y proxy[i] = proxy:method() x = proxy + 1 x = proxy < proxy x = #proxy x = proxy .. "a"
native_proxy.x = native_proxy.y x = native_proxy + 1
proxy(table.unpack(list)) proxy(1)
do local _ <close> = proxy end (function() local _ <close>, _ = proxy, 1 return 1, 2 end)()
x = setmetatable({}, { __index = list }) setmetatable(x, nil) x = getmetatable(proxy)
x = pcall(pass, 1) x = pcall(pass, table.unpack(list)) x = xpcall(pass, pass, 1, 2, 3, 4, 5, 6, 7)
x = pcall(error, "message") x = pcall(floor, {})
x = generator(1, 2) x = coroutine.resume(thread, table.unpack(list)) x = coroutine.status(thread)
x = long .. i .. 0.1 x = long:sub(2) x = long:sub(1) x = long:sub(1, 3) x = long:byte(i) x = long:len() x = string.char(65)
x = long for _ = 1, 8 do x = x .. "tail" end x = long:byte(1, 40) x = long .. "a" < long .. "b" x = long .. "a" == long .. "a" x = "a" < long
x = vec3(i, 2, 3) * 2 + v:cross(v) x = v:dot(v) + v:length() + v:normalize().x + vec2(1, 2).y + vec4(i).w
x = v:lerp(v, 0.5):min(v):max(v):distance(v) + v:length_squared()
x = q * q * v x = m * m * vec4(1) x = m * 2 x = -q x = m:transform_point3(v) + m:transform_vector3(v) x = m:inverse()
x = quat.from_axis_angle(v, 1):slerp(q:inverse(), 0.5) x = quat.identity() x = mat4.identity() x = mat4.from_translation(v)
x = mat4.from_rotation_translation(q, v) x = mat4.from_scale_rotation_translation(v, q, v)
unit.n = i unit.next = unit.next and nil or unit x = Derived { n = i } x = unit.next
floats[1] = floats[2] + 1 x = array.new("int") x:push(i)
local r = &x r[] = i r = &list[1] r[] = r[] r = &({}).key r[] = 1
x = function() return i, long end
table.sort({ 3, 1, 2 }, function(a, b) return a < b end) x = ("abc"):gsub("%a", pass)
