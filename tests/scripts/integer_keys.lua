-- Integer keys of a hash part are found wherever they lie beside the others, also beyond 32 bits.
for _, first in ipairs { -40, 1000, 0x7fffffe0, -0x7fffffe0, math.maxinteger - 70, math.mininteger + 70 } do
  for step = -1, 1, 2 do
    local queue = {}
    for at = 0, 69 do
      local key = first + at * step
      assert(queue[key] == nil)
      queue[key] = at
      if at >= 20 then queue[key - 20 * step] = nil end
      for back = 0, 25 do
        assert(queue[key - back * step] == (back < 20 and back <= at and at - back or nil))
      end
    end
  end
end

-- Keys that a table has had far from 1 do not keep it from becoming a list.
local list = {}
for key = 300, 1, -1 do list[key] = key end
assert(#list == 300 and select("#", table.unpack(list)) == 300)
