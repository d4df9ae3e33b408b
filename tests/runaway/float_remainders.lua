local a, b, r
a, b = 1e308, 1.1e-308
while true do r = a % b + a % b + math.fmod(a, b) end
