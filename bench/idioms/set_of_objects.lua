-- A set of live objects that come and go.
local live, ring, count = {}, {}, 0
for i = 1, 1500000 do
  local at, object = i % 500 + 1, {}
  if ring[at] then live[ring[at]] = nil end
  ring[at], live[object] = object, true
  if i % 5000 == 0 then for _ in pairs(live) do count = count + 1 end end
end
print(count)
