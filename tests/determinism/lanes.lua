-- Prints a digest of every function and operator of vectors, quaternions and matrices, of the rest of
-- `math`, and of each way in which a NaN can show.
local hash, calls = 0, 0
local function mix(bytes)
  for at = 1, #bytes do hash = (hash * 31 + bytes:byte(at)) % 4294967291 end
end

local function take(ok, ...)
  for i = 1, ok and select("#", ...) or 0 do
    local value = select(i, ...)
    if math.type(value) then mix(string.pack("<d", value)) else mix(tostring(value)) end
  end
  return ok
end

local function report(name)
  print(name, calls, hash)
  hash, calls = 0, 0
end

local ODD = { 0, -0.0, 1, -1, 0.5, -2.5, 1e-40, 3e38, 1 / 0, 0 / 0, -(0 / 0) }
local function number() return math.random(12) == 1 and ODD[math.random(#ODD)] or math.random() * 8 - 4 end

local LANES = { v2 = { vec2, 2 }, v3 = { vec3, 3 }, v4 = { vec4, 4 }, q = { quat, 4 }, m3 = { mat3, 9 }, m4 = { mat4, 16 } }
local ORDERS = { "XYZ", "YXZ", "ZXZ", "YZY", "ZYXEx", "XZXEx" }
local function make(kind)
  if kind == "n" then return number() end
  if kind == "o" then return ORDERS[math.random(#ORDERS)] end
  local lanes = {}
  for i = 1, LANES[kind][2] do lanes[i] = number() end
  return LANES[kind][1](table.unpack(lanes))
end

local SIGNATURES = {
  "n", "n n", "n n n", "n n n n", "n n n n n n", "o n n n", "v3 n", "v2 n v2", "q v3", "v3 q v3", "v3 v3 v3", "m3 v3",
  "m3 v2", "m4 v3", "m4 v4", "q o", "m3 o", "m4 o",
}
for _, kind in ipairs { "v2", "v3", "v4", "q", "m3", "m4" } do
  for _, form in ipairs { "?", "? ?", "? n", "? ? n", "? ? ?", "? n n" } do SIGNATURES[#SIGNATURES + 1] = form:gsub("?", kind) end
end

local function try(action)
  for _, signature in ipairs(SIGNATURES) do
    for _ = 1, 12 do
      local arguments = {}
      for kind in signature:gmatch "%S+" do arguments[#arguments + 1] = make(kind) end
      if not take(pcall(action, table.unpack(arguments))) then break end
      calls = calls + 1
    end
  end
end

for _, library in ipairs { "vec2", "vec3", "vec4", "quat", "mat3", "mat4", "math" } do
  math.randomseed(1)
  for name, action in pairs(_G[library]) do
    if type(action) == "function" and not name:find "random" then try(action) end
  end
  report(library)
end

for operator in ("+ - * / // % ^"):gmatch "%S+" do try(load("local a, b = ... return a " .. operator .. " b")) end
report "operators"

for _, kind in ipairs { "v2", "v3", "v4" } do
  for _, transform in ipairs { "q", "m3", "m4" } do
    local list = array.new("vec" .. kind:sub(2), 0)
    for _ = 1, 23 do list:push(make(kind)) end
    take(true, list:sum(), list:min(), list:max())
    pcall(list.transform_points, list, make(transform))
    take(true, list:to_bytes())
  end
end
report "arrays"

local zero = 0
for _, nan in ipairs { zero / zero, -(zero / zero), (string.unpack("<d", "\1\2\3\4\5\6\248\255")) } do
  take(true, require("perilune.serial").encode { nan, vec3(nan), quat(nan, 0, 0, 1), array.from("float", { nan }) })
  take(true, string.pack("<fdn", nan, nan, nan), array.from("f32", { nan }):to_bytes())
  print(nan, nan .. "", table.concat { nan }, ("%f %g %a %s"):format(nan, nan, nan, nan), (("x"):gsub("x", nan)), hash)
  hash = 0
end

print(string.packsize "lT", #string.pack("s", ""), os.time(), os.date(), os.time { year = 2020, month = 7, day = 1 })
print(package.path, package.cpath, package.config:sub(1, 1), os.getenv "PATH", pcall(os.tmpname))
local list = {}
print(print, list, coroutine.running(), io.stdout, &list[2], ("%p"):format "text", debug.upvalueid(report, 1))
