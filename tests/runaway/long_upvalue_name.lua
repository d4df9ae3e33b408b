local name = ("n"):rep(1e5)
local nest = ("function f() "):rep(100) .. name .. "()" .. (" end "):rep(100)
assert(load("local " .. name .. " " .. nest:rep(8)))
