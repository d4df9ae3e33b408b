-- No way of storing adds a key to a sealed instance, however often the same code has run before.
record Open { x: int, y: int }
record Point <sealed> { x: int, y: int }
record Pixel : Point { colour: string }
record Late : Open <sealed> {}
record Early <sealed> : Open {}

local name = "z"
local stores = {
  function(t) t.z = 1 end,
  function(t) t[name] = 1 end,
  function(t) t[1] = 1 end,
  function(t) t[#t + 1] = 1 end,
  function(t) t[0] = 1 end,
  function(t) t[-5] = 1 end,
  function(t) t[1.5] = 1 end,
  function(t) t[t] = 1 end,
  function(t) rawset(t, "z", 1) end,
  function(t) rawset(t, 1, 1) end,
  function(t) table.insert(t, 1) end,
  function(t) table.insert(t, 1, 1) end,
  function(t) table.move({ 1, 2 }, 1, 2, 1, t) end,
  function(t) local r = &t.z r[] = 1 end,
  function(t) table.clone(t).z = 1 end,
}
for index, store in ipairs(stores) do
  for round = 1, 40 do
    if index % 2 == 0 or round > 20 then store(Open {}) store({}) end
    for _, sealed in ipairs { Point {}, Pixel {}, Late {}, Early {}, setmetatable(Point {}, nil) } do
      local ok, message = pcall(store, sealed)
      assert(not ok and message:find "is sealed", index)
      for key in pairs(sealed) do assert(key == "x" or key == "y" or key == "colour") end
    end
  end
end

local point = Pixel { x = 1, colour = "red" }
point.y, point.z = 2, nil
assert(point.y == 2 and point.z == nil)
function Point:sum() return self.x + self.y end
assert(point:sum() == 3)
assert(select(2, pcall(Point, { z = 1 })):find "record 'Point' is sealed, and has no field 'z'")
assert(select(2, pcall(Pixel, { 1 })):find "record 'Pixel' is sealed, and has no number keys")
