-- only: 64-bit. Typed arrays hold one kind, packed.
local ids = array.from("i32", { 15, 4, 8 })
assert(type(ids) == "array" and ids:kind() == "i32" and #ids == 3 and ids[1] == 15 and ids[0] == nil and ids[4] == nil)
ids[4] = 16
ids:push(23)
table.sort(ids)
assert(table.concat(ids, ",") == "4,8,15,16,23" and ids:sum() == 66 and ids:max() == 23 and ids:pop() == 23)
for _, bad in ipairs { 1.5, "x", 2 ^ 40, {} } do assert(not pcall(function() ids[1] = bad end)) end
assert(not pcall(function() ids[9] = 1 end) and ids[1] == 4 and #ids == 4)

local pos, vel = array.new("vec3", 1001), array.new("vec3", 1001)
assert(pos[1001] == vec3(0))
vel:fill(vec3(2, 4, 6))
pos:add_scaled(vel, 0.5)
pos:transform_points(mat4.from_translation(vec3(10, 0, 0)))
local count = 0
for _, p in ipairs(pos) do
  assert(p == vec3(11, 2, 3))
  count = count + 1
end
assert(count == 1001)
assert(not pcall(pos.add, pos, array.new("vec3", 3)) and not pcall(pos.add, pos, array.new("f32", 1001)))

collectgarbage()
local before = collectgarbage("count")
local heights = array.new("f32", 1000000)
local used = collectgarbage("count") - before
assert(used > 3800 and used < 4200 and #heights == 1000000, "a million f32 take " .. used .. " KiB")
