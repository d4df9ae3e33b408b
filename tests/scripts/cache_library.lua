-- only: 64-bit. Library functions that run inline are still ordinary values that scripts may replace.
local assert, ipairs = assert, ipairs
local list = { 1, 2 }

local function check(library, name, expected, use)
  local original = library[name]
  for pass = 1, 90 do
    local replaced = pass > 30 and pass <= 60
    library[name] = replaced and function() return "replaced" end or original
    assert(use() == (replaced and "replaced" or expected), name)
  end
end
check(math, "floor", 1, function() return (math.floor(1.5)) end)
check(math, "sqrt", 2, function() return (math.sqrt(4)) end)
check(math, "abs", 1, function() return math.abs(-1) end)
check(math, "max", 2, function() return (math.max(1, 2)) end)
check(string, "byte", 97, function() return (("a"):byte()) end)
check(string, "sub", "b", function() return (string.sub("abc", 2, 2)) end)
check(table, "unpack", 1, function() return (table.unpack(list)) end)
check(table, "insert", nil, function() return (table.insert({}, 1)) end)
check(_G, "type", "table", function() return (type(list)) end)
check(_G, "select", 0, function(...) return (select("#", ...)) end)
check(_G, "rawget", 2, function() return (rawget(list, 2)) end)
check(_G, "pcall", true, function() return (pcall(type, 1)) end)
check(_G, "setmetatable", list, function() return (setmetatable(list, nil)) end)

local round = math.floor
for pass = 1, 100 do
  if pass == 51 then round = math.ceil end
  assert(round(0.5) == (pass > 50 and 1 or 0))
end

-- Unusual arguments reach the full function.
for _, case in ipairs { { 1.5, "1" }, { 3, "3" }, { "2.5", "2" }, { 1e100, "1e+100" }, { -0.5, "-1" } } do
  for _ = 1, 30 do assert(tostring(math.floor(case[1])) == case[2]) end
end

local function once() return function(_, done) if not done then return true, 100 end end end
for name, sum in pairs {
  pairs = function(t) local n = 0; for _, v in pairs(t) do n = n + v end; return n end,
  ipairs = function(t) local n = 0; for _, v in _G.ipairs(t) do n = n + v end; return n end,
} do
  local original, t = _G[name], { 1, 2 }
  for pass = 1, 120 do
    if pass == 31 then _G[name] = once end
    if pass == 61 then _G[name] = original end
    if pass == 91 then setmetatable(t, { __pairs = once, __index = { [3] = 97 } }) end
    assert(sum(t) == ((pass - 1) // 30 % 2 == 0 and 3 or 100), name)
  end
end
