-- Beyond Lua's promises: equal items keep their order, and a failed sort changes nothing.

local items = {}
for id = 1, 100 do items[id] = { id = id, layer = id * 7 % 5 } end
table.sort(items, function(a, b) return a.layer < b.layer end)
for i = 2, #items do
  local a, b = items[i - 1], items[i]
  assert(a.layer < b.layer or a.layer == b.layer and a.id < b.id)
end

local zeros = { 0.0, -0.0, -1.0, 0.0 }
table.sort(zeros)
assert(table.concat(zeros, " ") == "-1.0 0.0 -0.0 0.0")

local mixed = { 3, 2, 1, "x" }
assert(not pcall(table.sort, mixed) and table.concat(mixed) == "321x")
