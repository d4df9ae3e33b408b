local x, y = 5e-324, 1.00000000000005e300
while true do local _ = x .. y .. x .. y, tostring(y), table.concat { x, y }, string.len(y) end
