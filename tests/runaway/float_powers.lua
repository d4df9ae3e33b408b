local a, b, r
a, b = 1.1e-308, 1.0001
while true do r = a ^ b r = a ^ b r = a ^ b r = a ^ b r = a ^ b r = a ^ b end
