-- A logger that asks where it was called from.
local function log() local info = debug.getinfo(2, "Sl") return info.currentline + #info.short_src end
local sum = 0
for _ = 1, 300000 do sum = sum + log() end
print(sum > 0)
