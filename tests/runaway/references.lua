local holder, all = {}, {}
for i = 1, math.huge do all[i] = &holder[i + 0.5] end
