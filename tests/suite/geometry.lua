-- Calls every function and operator of vectors, quaternions and matrices with awkward arguments.
-- A panic shows as an error. Ordinary arguments, which include zero, must not give a NaN either.
local ROUNDS = 400
math.randomseed(13)
local function pick(list) return list[math.random(#list)] end

local ORDINARY = { 0, 0, 0, -0.0, 1, 1, -1, 0.5, -0.25, 2, 3, -7, 100, 0.001, 1.00009, 0.99991, math.pi }
local AWKWARD = { 0 / 0, 1 / 0, -1 / 0, 1e-45, -1e-40, 1e-30, 1e-20, 1e-10, 1e10, 2e19, 1e30, 3e38, -3e38, 0, 0, 1, -1 }
local LANES = { vec2 = 2, vec3 = 3, vec4 = 4, quat = 4, mat3 = 9, mat4 = 16 }

-- These divide by an argument or take its root, so the manual says where they are not finite.
local function has_poles(name)
  return name:find "powf" or name:find "^mat.%.inverse$" or name:find "project_point3" or name:find "/"
    or name:find "perspective" or name:find "orthographic" or name:find "frustum"
end

local function lanes(count, pool)
  local style, list = math.random(4), {}
  for i = 1, count do
    list[i] = style == 1 and math.random() * 2 - 1 or style == 2 and pick(ORDINARY) or pick(pool)
  end
  return list
end

local function make(kind, pool, earlier)
  if kind == "number" then return pick(pool) end
  if kind == "string" then return pick { "XYZ", "ZXZ", "YXZEx" } end
  if kind == "index" then return math.random(3) end
  if math.type(kind) then return lanes(kind, pool) end
  local style = math.random(8)
  local value = _G[kind](table.unpack(lanes(LANES[kind], pool)))
  if style == 1 then return value * 0 end
  -- Parallel, opposite and nearly so are where an axis or an angle gets lost.
  if style <= 4 and earlier[kind] then return earlier[kind] * pick { 1, -1, 0.99991, -1.00009, 2 } end
  if style <= 6 and _G[kind].normalize then return value:normalize() * pick { 1, 1, 1.00009, 0.99991 } end
  return value
end

local function arguments(kinds, pool)
  local list, earlier = {}, {}
  for i, kind in ipairs(kinds) do
    list[i] = make(kind, pool, earlier)
    earlier[kind] = list[i]
  end
  return list
end

local function has_nan(...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    if value ~= value then return true end
  end
end

local function shown(list)
  local texts = {}
  for i, value in ipairs(list) do texts[i] = tostring(value) end
  return table.concat(texts, ", ")
end

local faults = {}

-- `body` is compiled once and run often, so it goes from the general path to a specialised handler.
local function exercise(name, body, kinds)
  local parameters = table.concat({ "a", "b", "c", "d", "e", "f" }, ",", 1, math.max(#kinds, 1))
  local call = assert(load(("local %s = ... local r, s, t = %s return r, s, t"):format(parameters, body)))
  for round = 1, ROUNDS do
    local pool = round % 2 == 0 and ORDINARY or AWKWARD
    local list = arguments(kinds, pool)
    local results = table.pack(pcall(call, table.unpack(list)))
    if not results[1] or pool == ORDINARY and not has_poles(name) and has_nan(table.unpack(results, 2, results.n)) then
      faults[#faults + 1] = ("%s(%s): %s"):format(name, shown(list), tostring(results[2]))
      return
    end
  end
end

-- A function's complaints tell what it takes, so one that is added later is covered too.
local function kinds_of(library, name)
  local kinds = {}
  for _ = 1, 12 do
    local ok, problem = pcall(_G[library][name], table.unpack(arguments(kinds, { 1 })))
    if ok then return kinds end
    local position, wanted = problem:match "bad argument #(%d).-%((.-) expected"
    assert(position, problem)
    if name:find "col$" and position == "2" or name:find "row$" and position == "2" then wanted = "index" end
    if wanted == "table" then wanted = LANES[library] end
    if wanted == "vector" or wanted == "vec3 or vec4" then wanted = library end
    kinds[tonumber(position)] = wanted
  end
  error("cannot call " .. library .. "." .. name)
end

local count = 0
for _, library in ipairs { "vec2", "vec3", "vec4", "quat", "mat3", "mat4" } do
  for name, value in pairs(_G[library]) do
    if type(value) == "function" then
      local kinds = kinds_of(library, name)
      local list = table.concat({ "a", "b", "c", "d", "e", "f" }, ",", 1, #kinds)
      exercise(library .. "." .. name, ("%s.%s(%s)"):format(library, name, list), kinds)
      count = count + 1
    end
  end
  for _, operator in ipairs { "+", "-", "*" } do
    exercise(library .. operator, "a " .. operator .. " b", { library, library })
  end
  exercise(library .. "*", "-a * b", { library, "number" })
  exercise(library .. "/", "a / b", { library, "number" })
end
assert(count >= 292, count)

for _, pair in ipairs { { "quat", "vec3" }, { "mat3", "vec3" }, { "mat4", "vec4" } } do
  exercise(pair[1] .. "*" .. pair[2], "a * b", pair)
end
for _, pair in ipairs { { "mat3", "vec2" }, { "quat", "vec3" }, { "mat3", "vec3" }, { "mat4", "vec3" }, { "mat4", "vec4" } } do
  for _, name in ipairs { "transform_points", "transform_vectors" } do
    exercise(name, ("array.new(type(b), 5):fill(b):%s(a):sum()"):format(name), pair)
  end
end
for _, kind in ipairs { "vec2", "vec3", "vec4", "quat", "mat3", "mat4" } do
  exercise("bulk " .. kind, "array.from(type(a), { a, b }):add(b):sub(a):scale(c):add_scaled(a, c):pop()", { kind, kind, "number" })
end
for _, kind in ipairs { "vec2", "vec3", "vec4" } do
  exercise("bounds " .. kind, "array.from(type(a), { a, b }):mul(b):min(), array.from(type(a), { a, b }):max()", { kind, kind })
end

assert(#faults == 0, table.concat(faults, "\n"))
