local names = {}
for i = 1, 1000 do names[i] = "f" .. i .. ": mat4" end
load("record Wide {" .. table.concat(names, ",") .. "} while true do Wide {} end")()
