local names = {}
for i = 1, 1000 do names[i] = "f" .. i end
load("record Wide {" .. table.concat(names, ",") .. "} while true do record Child : Wide { own } end")()
