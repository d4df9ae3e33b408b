local kept = {}
for i = 1, 5e5 do kept[i] = {} end
while true do local _ = coroutine.wrap(print), {}, kept end
