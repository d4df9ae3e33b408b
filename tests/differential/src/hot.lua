-- The values that hot programs meet. Each list starts with the tame ones, and ends with those that
-- raise errors. A phase draws from the first so many, so code gets hot before it is surprised.
local seed, reach, digest = 1, 1, 0
local function draw(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local function note(...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    local kind = type(value)
    if kind == "number" then
      -- Of two NaNs, an operation keeps the sign of whichever the build has put first.
      value = value ~= value and "nan" or math.type(value) == "float" and ("%a"):format(value) or tostring(value)
    elseif kind:sub(1, 3) == "vec" then
      note(value:unpack())
      value = kind
    elseif kind ~= "string" then
      value = kind == "boolean" and tostring(value) or kind
    end
    for at = 1, math.min(#value, 200), 3 do digest = (digest * 31 + value:byte(at) + #value) % 1000000007 end
  end
end

local Base = { z = 3 }
Base.__index = Base
function Base:size() return self.x + self.y end
function Base:grow(by) self.x = self.x + by return self end
function Base:pair() return self.y, self.x end
local Child = setmetatable({}, Base)
Child.__index = Child
function Child:size() return Base.size(self) * 2 end
local Point = { size = Base.size, grow = Base.grow, pair = Base.pair }
Point.__index = Point
local function point(x, y) return setmetatable({ x = x, y = y }, Point) end
Point.__add = function(a, b) return point(a.x + b.x, a.y + b.y) end
Point.__mul = function(a, b) if type(a) == "number" then return point(a * b.x, a) end return point(a.x * b, a.y * b) end
Point.__unm = function(a) return point(-a.x, -a.y) end
Point.__eq = function(a, b) return a.x == b.x end
Point.__lt = function(a, b) return a.x < b.x end
Point.__le = function(a, b) return a.y <= b.y end
Point.__len = function(a) return 2 end
Point.__call = function(a, b, ...) return a.x, b, ... end
local Proxy = {
  __index = function(t, key) return rawget(t, "inner")[key] end,
  __newindex = function(t, key, value) rawget(t, "inner")[key] = value end,
}
record Body { x: float, y: int, z: number, tag: string }
function Body:size() return self.x * self.y end
Body.grow, Body.pair = Base.grow, Base.pair
record Heavy : Body { w: float }

local function base(class) return setmetatable({ x = 1, y = 2 }, class) end
local function typed(kind, ...)
  local list = array.new(kind)
  for _, value in ipairs { ... } do list:push(value) end
  return list
end
local function row(first, last, step)
  local list = {}
  for key = first, last, step do list[key] = key % 5 end
  return list
end
local function keyed()
  local object = {}
  for _, key in ipairs { "y", "x", "z" } do object[key] = #key + 0.5 end
  return setmetatable(object, Base)
end

local pools = {
  n = { 1, 7, 0, -3, 2.5, 0.0, -0.0, 1e15, 3.0, 2 ^ 53, (1 << 53) + 1, math.mininteger, math.maxinteger, 1 / 0, 0 / 0, "4", false },
  i = { 1, 2, 3, 5, 0, -1, 4, 64, 2.0, -7, 1 << 40, math.mininteger, 1.5 },
  o = {
    base(Base), base({ __index = Base }), base({ __index = Base }), base(Child), base({ __index = Child, __eq = rawequal }), setmetatable({ y = 0.5, x = 4, w = 1 }, Base), point(3, 4), Body { x = 1, y = 2 },
    keyed(), Heavy { x = 2 }, setmetatable({ inner = base(Child) }, Proxy), setmetatable({}, { __index = base(Base) }), { x = 1, y = 2 }, 5,
  },
  p = { point(1, 2), point(3, 4), point(0.5, 1), point(1, 2.5), setmetatable({ y = 1, x = 2 }, Point), base(Base) },
  l = {
    { 1, 2, 3, 4, 5 }, { 5, 4, 3 }, row(-12, 5, 1), row(0, -12, -1), { 1.5, 2.5, 3, 4 }, typed("int", 1, 2, 3, 4, 5), typed("float", 0.5, 1, 2), { 1, nil, 3, [0] = 9, [64] = 1 },
    typed("u8", 1, 2, 3), setmetatable({ 1, 2 }, { __index = function(_, key) return key end }), typed("f32", 0.1, 2), {}, "list",
  },
  d = { { a = 1, b = 2 }, {}, { c = 1.5 }, setmetatable({}, { __index = { a = 7 } }), setmetatable({}, { __newindex = function() end }) },
  s = { "a", "b", "abc", "c", "", ("long"):rep(12), ("long"):rep(12), "x\0y", 12, true },
  v = { vec3(1, 2, 3), vec3(0.5, -1, 0), vec3(0, 0, 0), vec3(1e30, 1, -0.0), vec3(0 / 0, 1, 2), vec2(1, 2), vec4(1, 2, 3, 4), 2 },
  w = { vec4(1, 2, 3, 4), vec4(0.5, 0, -1, 0 / 0), vec2(3, 4), vec2(0, -0.0) },
  a = { 1, 2, false, "a", 2.5, true, base(Base), print, vec2(1, 2), 1.0, point(1, 2), point(1, 3) },
  f = {
    function(x) return x end, function(x, y) return (y or 1) + x, x end, math.abs, function(...) return select("#", ...), ... end,
    point(2, 1), math.floor, function(x) return math.max(x, 1) end, function() end, 7,
  },
}

local function pick(sort)
  local pool = pools[sort]
  -- The last values come seldom, or no loop would get far.
  local count = math.min(reach, #pool)
  return pool[draw(draw(8) == 1 and count or (count + 1) // 2)]
end

local function iterate(list)
  return function(_, at)
    if at < 3 then return at + 1, list[at + 1] or 0 end
  end, nil, 0
end

local size = Base.size
local upheavals = {
  function() Base.size = function(self) return self.y - 1 end end,
  function() Base.size, Child.grow = size, function(self) return self end end,
  function() Base.z, Child.w = nil, 8 end,
  function() Base.z, Child.z = 0.5, 4 end,
  function() setmetatable(pools.o[1], Child) end,
  function() pools.o[2].x, pools.o[1].z = 1.5, 2 end,
  function() Point.__add = function(a) return a end end,
  function() setmetatable(pools.l[1], { __len = function() return 2 end }) end,
    function() getmetatable(pools.o[2]).__index = Point end,
  function() pools.l[2][2] = 0.25 end,
  function() math.floor, math.abs = math.ceil, math.floor end,
  function() Base.__newindex = function(t, key, value) rawset(t, key, 1) end end,
  function() getmetatable("").__index = setmetatable({ len = function() return 1 end }, { __index = string }) end,
      function(f)
    local shared = 2
    for at = 1, 30 do
      if debug.getupvalue(f, at) == "fixed" then debug.upvaluejoin(f, at, function() return shared end, 1) end
    end
    shared = 3
  end,

  function(f)
    for at = 1, 30 do
      if debug.getupvalue(f, at) == "fixed" then debug.setupvalue(f, at, draw(9) + 0.5) end
    end
  end,
}

local fixed = 6
local un, ui, uo, ul, us, uv, ua = 1, 2, pools.o[1], pools.l[1], "u", pools.v[1], nil

local function drive(functions)
  for phase = 1, 7 do
    reach = phase * phase // 3 + 1
    for _, f in ipairs(functions) do
      for _ = 1, 14 do
        un, ui, uo, ul, us, uv = pick "n", pick "i", pick "o", pick "l", pick "s", pick "v"
        local function show(problem) return debug.traceback(tostring(problem)):match "^(.-)\n%s*%[C%]: in function 'xpcall'" end
        note(xpcall(f, show, pick "n", pick "i", pick "o", pick "p", pick "l", pick "d", pick "s", pick "v", pick "w", pick "a", pick "f", pick "a"))
        note(un, ui, us, uv, ua)
      end
      print(phase, digest)
    end
    for _, list in ipairs(pools.l) do
      if type(list) == "table" then table.move({}, 1, 200, 7, list) end
    end
    upheavals[draw(#upheavals)](functions[draw(#functions)])
  end
  print "finished"
end
