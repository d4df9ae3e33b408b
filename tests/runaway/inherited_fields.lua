local parts = { "record R0 { x }" }
for i = 1, 99 do parts[#parts + 1] = ("record R%d : R%d {}"):format(i, i - 1) end
local source = table.concat(parts, " ") .. " local function f(r: R99) " .. ("r.y=r.y "):rep(5000) .. "end"
while true do assert(load(source)) end
