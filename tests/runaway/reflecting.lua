local names = {}
for i = 1, 1000 do names[i] = "f" .. i end
local wide = load("record Wide {" .. table.concat(names, ",") .. "} return Wide {}")()
local reflect = require "perilune.reflect"
while true do reflect.fields(wide) end
