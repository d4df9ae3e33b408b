local parts = { "local a <close> = nil" }
for i = 1, 3000 do parts[#parts + 1] = ("::l%d:: do local b <close> = nil if x then goto l%d end end"):format(i, i // 2 + 1) end
local source = table.concat(parts, " ")
while true do assert(load(source)) end
