-- Loops each kind of instruction and inlined function, and watches the depth of the native stack.
-- A handler that calls the next, rather than jumping to it, adds at least 16 bytes a pass.
local PASSES, SLACK = 600, 3000

local TEMPLATE = [[
local Class = {inherited = 1, method = function(self) return self end}
Class.__index = Class
local function none() end
local function one(x) return x end
local function two(x) return x, x end
local function all(...) return ... end
local function step(_, i) if i < 2 then return i + 1 end end
local function forever(...) while true do coroutine.yield(...) end end
local wrapped, thread = coroutine.wrap(forever), coroutine.create(forever)
local object, list, up = setmetatable({field = 1}, Class), {1, 2, 3}, 0
local magic = setmetatable({}, {__index = none, __newindex = none, __call = none, __add = none,
  __len = none, __concat = none, __lt = none, __unm = none, __close = none})
local function tail(a, b) %s end
return function(passes, operands, ...)
  local low, high, object, list, r = math.huge, 0, object, list, nil
  for pass = 1, passes do
    local a, b = table.unpack(operands[pass %% #operands + 1])
    do %s end
    local address = stack_address()
    if pass > 20 then low, high = math.min(low, address), math.max(high, address) end
  end
  return high - low
end]]

local function check(statement, operands, tail)
  local loop = assert(load(TEMPLATE:format(tail or "", statement), "=" .. statement))()
  local growth = loop(PASSES, operands, 1, 2)
  assert(growth < SLACK, ("%d bytes for: %s %s"):format(growth, statement, tail or ""))
end

--- Runs each statement with each pair as `a` and `b`, and then with all in turn.
local function each(operands, statements, tail)
  for statement in statements:gmatch("[^\n]+") do
    for _, pair in ipairs(operands) do check(statement, {pair}, tail) end
    if #operands > 1 then check(statement, operands, tail) end
  end
end

local function calls(operands, expressions)
  for call in expressions:gmatch("[^\n]+") do
    each(operands, ("r = %s\n%s\nnone(%s)"):format(call, call, call))
    each(operands, "r = tail(a, b)", "return " .. call)
  end
end

local v2, v3, v4 = vec2(1, 2), vec3(1, 2, 3), vec4(1, 2, 3, 4)
local NUMBERS = {{7, 2}, {7.0, 2.0}, {7, 2.0}, {7.0, 2}}
local VECTORS = {{v2, v2}, {v3, v3}, {v4, v4}}
local ONCE = {{1, "field"}}

for operator in ("+ - * / // % ^ & | ~ << >> .. == ~= < <="):gmatch("%S+") do
  each(NUMBERS, (("r = a # b r = a # 3 r = 3.0 # b"):gsub("#", {["#"] = operator})))
end
for operator in ("+ - * /"):gmatch("%S+") do
  each({{v3, v3}, {v3, 2}, {v2, v2}, {v4, 2}}, (("r = a # b r = b # a r = a # 2"):gsub("#", operator)))
end
each(NUMBERS, [[
r = -a r = ~a r = not a
r = a * b + a r = r - a * b r = r * r + r * 2
if a < b then r = 1 elseif a <= 3 then r = 2 elseif a == b then r = 3 elseif a > 1 then r = 4 end
if a ~= 7 or a >= b then r = nil end
for i = b, a do r = i end for i = a, b, -2 do r = i end
local i = b while i < a do i = i + 2 end repeat i = i - 2 until i <= b
object.field = object.field + a * b list[1] = list[2] * a + list[b] up = up + a]])
each({{"a", "b"}, {{}, {}}, {false, nil}}, "r = a == b if a ~= nil and a ~= 'a' or not b then r = a and b end")
each({{"a", "b"}}, "r = a < b r = #a r = a .. b .. pass")
each({{{x = 1}}, {{y = 1, x = 2}}, {{["x"] = 1, [0] = 1}}, {setmetatable({}, {__index = {x = 1}})}, {{}}},
  "r = a.x r = a.absent\na.x = pass a.y = 1")
each(VECTORS, "r = a.x + a.y r = -a\nobject.vector = a object.vector = object.vector + b * 2")
each(ONCE, [[
local x, y, z r = a r = 1 r = 'text' r = nil up = a up = 1 r = up
global = a global = 1 r = global r = absent
r = object.field r = object.inherited r = object.absent r = object:method()
r = list[a] r = list[2] r = list[9] r = object[b] r = object[1.5] r = #list
list[a] = a list[2] = 2 list[4] = a list[4] = nil object[b] = a object[1.5] = a
r = {} r.x = a r.y = 1 r = {x = a, y = 1} r = {a, b} r = {two(a)} r = {...}
r = function() return a end
local x, y = ... none(...)
none() r = one(a) r = one() r = one(a, b) r = two(a) r, r, r = two(a) r = all(a, b) one(two(a))
for _, item in ipairs(list) do r = item end
for key in pairs(object) do r = key end for key in next, list do r = key end
for i in step, nil, 0 do r = i end for word in b:gmatch('.') do r = word end
goto skip do r = 1 end ::skip::
local closed <close> = magic
r = magic.x magic.x = 1 magic() r = magic + 1 r = #magic r = magic .. 'a' r = magic < 1 r = -magic
wrapped(a) r = wrapped(two(a)) coroutine.resume(thread, a) r = coroutine.resume(thread, two(a))
pcall(one, a) xpcall(one, none, a) r = tostring(a)
table.sort(list, function(x, y) return x < y end)]])
for _, body in ipairs {"return", "return a, b", "return two(a)", "return all(a, b)", "return one(all(a))",
  "return a, two(a)", "local f = function() return a end return one(f)", "return function() return a end"} do
  each(ONCE, "tail(a, b) r = tail(a, b) r, r = tail(a, b) none(tail(a, b))", body)
end

calls({{7, 2}, {7.5, 2.5}}, [[
math.floor(a)
math.ceil(a)
math.abs(a)
math.sqrt(a)
math.sin(a)
math.cos(a)
math.min(a, b)
math.max(a, b)
vec2(a, b)
vec3(a, b, a)
vec4(a)]])
calls(ONCE, [[
type(a)
select(2, a, b)
select('#', all(a, b))
assert(a, b)
setmetatable({}, Class)
getmetatable(object)
rawget(object, b)
rawequal(a, b)
pairs(list)
ipairs(list)
b:byte(a)
b:sub(a, 3)
b:len()
string.char(65)
table.insert(list, a)
table.remove({a})
table.unpack(list)
coroutine.status(thread)]])
calls({{v3, v3}}, "a:cross(b)")
calls(VECTORS, [[
a:dot(b)
a:length()
a:length_squared()
a:distance(b)
a:normalize()
a:lerp(b, 0.5)
a:min(b)
a:max(b)]])

local q, m3, m4 = quat.from_rotation_x(1), mat3.from_angle(1), mat4.from_translation(v3)
each({{q, q}, {q, v3}, {m3, m3}, {m3, v3}, {m4, m4}, {m4, v4}, {m4, 2}}, "r = a * b r = a.x")
calls({{q, v3}}, [[
quat.identity()
quat.from_axis_angle(b, 1)
a:inverse()
a:slerp(a, 0.5)
mat4.identity()
mat4.from_translation(b)
mat4.from_rotation_translation(a, b)
mat4.from_scale_rotation_translation(b, a, b)]])
calls({{m4, v3}}, "a:inverse()\na:transform_point3(b)\na:transform_vector3(b)")

local arrays = {}
for kind, element in pairs {u8 = 1, i32 = 1, int = 1, f32 = 1, float = 1, vec3 = v3, vec4 = v4, quat = q, table = {}} do
  arrays[#arrays + 1] = {array.new(kind, 3):fill(element), element}
end
each(arrays, [[
r = a[1] r = a[#a] r = a[9] a[1] = b a[#a] = b a[#a + 1] = b a:pop() a:push(b) a:pop()
for _, element in ipairs(a) do r = element end for _, element in pairs(a) do r = element end]])
each({{array.new("f32", 1)}, {array.new("any", 1)}, {{}}}, "a[1] = 1")
