-- Fields start as their type's zero or their default, and every store is checked.
local fails = require("support").fails_naming

record Zeros {
  i: int, f: float, n: number, b: boolean, s: string; v2: vec2, v3: vec3, v4: vec4,
  q: quat, m3: mat3, m4: mat4, bytes: [u8], t: table, fn: function, th: thread, r: ref,
  u: userdata, next: Zeros, anything, also: any, maybe: int?, list: [int]?,
}
local z = Zeros {}
assert(math.type(z.i) == "integer" and math.type(z.f) == "float" and z.i + z.f + z.n == 0)
assert(z.b == false and z.s == "" and z.v2 == vec2(0) and z.v3 == vec3(0) and z.v4 == vec4(0))
assert(z.q == quat.identity() and z.m3 == mat3.identity() and z.m4 == mat4.identity())
assert(type(z.bytes) == "array" and #z.bytes == 0 and z.bytes ~= Zeros().bytes)
local may_be_nil = {
  t = {}, fn = print, th = coroutine.create(print), r = &z, u = io.stdout, next = z,
  anything = false, also = 1, maybe = 1, list = array.new("int", 0),
}
for name, value in pairs(may_be_nil) do
  assert(z[name] == nil, name)
  z[name] = value
  assert(z[name] == value)
  z[name] = nil
end
for name in ("i f n b s v2 v3 v4 q m3 m4 bytes"):gmatch "%S+" do
  local before = z[name]
  fails(function() z[name] = nil end, "Zeros", name, "nil")
  fails(function() z[name] = {} end, "Zeros", name, "table")
  assert(z[name] == before)
end
fails(function() z.next = {} end, "next", "Zeros", "table")
fails(function() z.bytes = array.new("i32", 0) end, "bytes", "u8", "i32")
fails(function() z.v3 = vec4(1) end, "vec3", "vec4")
fails(function() z.maybe = "1" end, "maybe", "int", "string")

-- Each route, often enough for its site to have learnt the field.
local typed: Zeros = z
function Zeros:put(value) self.i = value end
local routes = {
  function(value) z.i = value end,
  function(value) typed.i = value end,
  function(value) local here: Zeros = z; here.i = value end,
  function(value) z["i" .. ""] = value end,
  function(value) z:put(value) end,
  function(value) rawset(z, "i", value) end,
  function(value) (&z.i)[] = value end,
  function(value) setmetatable({}, { __newindex = z }).i = value end,
  function(value) load("i = ...", "=environment", "t", z)(value) end,
}
for _, store in ipairs(routes) do
  for n = 1, 3 do store(n) end
  store(7.0)
  fails(function() store(2.5) end, "Zeros.i", "int")
  fails(function() store("8") end, "string")
  fails(function() store(nil) end, "nil")
  assert(z.i == 7 and math.type(z.i) == "integer")
end
typed.f, typed.n = 1, 1
assert(math.type(z.f) == "float" and math.type(z.n) == "integer")

local serial = 0
local function take() serial = serial + 1; return serial, "ignored" end
record Ticket { id: int = take(), price: float = 2, tags: [string] = { "new" }, cache: table <transient> = {} }
local given = { id = 50, extra = true, "item" }
local first, second, third = Ticket {}, Ticket(given), Ticket {}
assert(first.id == 1 and second.id == 50 and third.id == 2 and math.type(first.price) == "float")
assert(second.extra and second[1] == "item" and second ~= given and given.price == nil)
assert(first.tags[1] == "new" and first.tags ~= third.tags and first.cache ~= third.cache)
fails(function() return Ticket { id = "x" } end, "Ticket", "id", "int", "string")
fails(function() return Ticket { tags = { 1 } } end, "string")
fails(function() first.tags = { "plain" } end, "tags", "table")
fails(function() return Ticket(5) end, "table")
fails(function() record Wrong { n: int = "x" }; return Wrong {} end, "Wrong", "int", "string")
