local all = {}
for i = 1, math.huge do all[i] = load(("local t = {} t.a%d = 1 t.b = 2 return t"):format(i))() end
