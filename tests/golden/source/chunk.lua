-- Has every instruction, operator, kind of constant and type of format 1, and prints what each did.
local a, b, none, other = 7, 2
a, b = a + 0, b + 0
print("binary", a + b, a - b, a * b, a % b, a ^ b, a / b, a // b, a & b, a | b, a ~ b, a << b, a >> b)
print("unary", -a, ~a, not a, #"four", none, other)
print("compare", a == b, a ~= b, a < b, a <= b, a > b, a >= 7)
print("constants", nil, true, false, -123456789, 0.15625, 1 / 0, #"\0\255", a .. ":" .. b)
print("long", #"a string of more than sixty-four bytes, which a file stores each time that it is used")

local count, plain, config = 0, setmetatable({}, {}), { depth = 1 }
local function touch()
  count = count + 1
  plain.seen = (plain.seen or 0) + count
  config.depth = config.depth * 2
  return &count
end
touch()
local counter = touch()
counter[] = counter[] + 10
print("upvalues", count, plain.seen, config.depth)

local function pack(...) return { size = select("#", ...), ... } end
local function second(...) local _, it = ... return it end
local function tail(...) return pack(0, ...) end
local list = tail("x", "y")
list[4], plain.name = "z", "plain"
function plain:greet(whom) return self.name .. " greets " .. whom end
print("tables", list.size, list[b], table.concat(list), second(1, 2, 3), plain:greet "you")

local trail = {}
for i = 1, 7, 3 do trail[#trail + 1] = i end
for x = 1, 0, -0.5 do trail[#trail + 1] = x end
for i, item in ipairs { "p", "q" } do trail[#trail + 1] = item .. i end
while a > 4 do a = a - 1 end
repeat a = a - 1 until a < 2 or none
print("loops", table.concat(trail, " "), a, none or "or", a and "and")

local makers = {}
for i = 1, 2 do
  local guard <close> = setmetatable({}, { __close = function() print("closed", i) end })
  makers[i] = function() return i, guard ~= nil end
end
print("closures", makers[1](), makers[2]())

record Scout : Unit { range: float = 2, marks: [u8] = { 1, 2 }, cache: table <transient> }
record Kinds {
  a, b: int, c: float, d: number, e: boolean, f: string?, g: vec2, h: vec3, i: vec4, j: quat, k: mat3,
  l: mat4, m: function, n: thread, o: ref, p: userdata, q: Scout, r: [i32], s: [f32],
}
function Scout:hurt(n) self.hp = self.hp - n return self.hp end
local scout: Scout = Scout { squad = Squad {} }
print("records", scout:hurt(3), Scout.hurt({ hp = 1 }, 1), scout.range, #scout.marks, scout.squad.banner)
local kinds = Kinds {}
for name, value in pairs(kinds) do io.write(name, "=", math.type(value) or type(value), " ") end
print()

local speed: float = 3
local typed, element = &speed, &list[1]
typed[], element[] = 4, "first"
print("references", speed, list[1], (pcall(function() typed[] = "fast" end)))
print("flags", pcall(function() bReady = 1 end), (pcall(function() bReady = "yes" end)))
print("errors", select(2, pcall(function() local missing; return missing.field end)))
