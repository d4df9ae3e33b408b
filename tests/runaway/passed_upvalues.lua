local names = {}
for i = 1, 1900 do names[i] = "a" .. i end
names = table.concat(names, ",")
local nest = ("function f() "):rep(100) .. "x = {" .. names .. "}" .. (" end "):rep(100)
assert(load("local " .. names .. " " .. nest:rep(40)))
