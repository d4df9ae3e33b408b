local sin, a, r = math.sin, nil, nil
a = 1e300
while true do r = sin(sin(a) + a) + sin(a) end
