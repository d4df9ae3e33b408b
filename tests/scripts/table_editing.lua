-- insert, remove, move, concat, pack and unpack, on plain tables and through metamethods.
local support = require "support"
local fails, list = support.fails, support.list

local min, max = math.mininteger, math.maxinteger
local function plain(items) return items end
local function proxy(items)
  return setmetatable({}, { __index = items, __newindex = items, __len = function() return #items end })
end

for _, wrap in ipairs { plain, proxy } do
  local t = wrap { "b" }
  table.insert(t, "d")
  table.insert(t, 1, "a")
  table.insert(t, 3, "c")
  table.insert(t, 5, "e")
  assert(table.concat(t) == "abcde" and list(table.unpack(t, 4, 6)) == "d,e,nil")
  fails("position out of bounds", table.insert, t, 0, "x")
  fails("position out of bounds", table.insert, t, 7, "x")
  fails("position out of bounds", table.remove, t, 7)
  assert(list(table.remove(t, 6), table.remove(t), table.remove(t, 1), table.remove(t, 2)) == "nil,e,a,c")
  assert(list(table.unpack(t)) == "b,d" and table.remove(wrap {}) == nil and table.remove(wrap {}, 0) == nil)

  assert(table.concat(table.move(wrap { 1, 2, 3, 4 }, 1, 3, 2)) == "1123")
  assert(table.concat(table.move(wrap { 1, 2, 3, 4 }, 2, 4, 1)) == "2344")
  assert(table.concat(table.move(wrap { 1, 2, 3 }, 1, 3, 3)) == "12123")
  assert(table.concat(table.move(wrap { 1, 2 }, 1, 2, 2, wrap { 9 })) == "912")

  local long = wrap {}
  for i = 1, 600 do long[i] = i end
  table.insert(long, 1, 0)
  assert(table.remove(long, 2) == 1 and #long == 600 and long[1] == 0 and long[257] == 257 and long[600] == 600)
  assert(select(2, table.concat(long, " "):gsub(" ", "")) == 599)
end

fails("wrong number of arguments to 'insert'", table.insert, {})
fails("wrong number of arguments to 'insert'", table.insert, {}, 1, 2, 3)
fails("table expected, got string", table.insert, "list", 1)
fails("too many elements to move", table.move, {}, 0, max, 1)
fails("destination wrap around", table.move, {}, 1, 2, max)
assert(table.move({ [min] = "far" }, min, min, max)[max] == "far")

assert(table.concat({ 1, 2.5, "x" }, ", ") == "1, 2.5, x" and table.concat({ 1, 2, 3 }, 0, 2) == "203")
assert(table.concat({ [max] = "z" }, "-", max, max) == "z" and table.concat({ 1 }, "-", 2, 1) == "")
fails("invalid value (boolean) at index 2 in table for 'concat'", table.concat, { "a", true })
fails("invalid value (nil) at index 1 in table for 'concat'", table.concat, {}, "", 1, max)

local packed = table.pack(nil, 2, nil)
assert(packed.n == 3 and packed[2] == 2 and table.pack().n == 0)
assert(select("#", table.unpack({}, max, min)) == 0 and list(table.unpack({ [max] = 1 }, max - 1, max)) == "nil,1")
fails("too many results to unpack", table.unpack, {}, min, max)
fails("too many results to unpack", table.unpack, {}, 1, 1e8)

local holed = table.pack(nil, false, nil, 4, nil)
assert(holed.n == 5 and #holed == 4 and holed[1] == nil and holed[2] == false and holed[3] == nil)
