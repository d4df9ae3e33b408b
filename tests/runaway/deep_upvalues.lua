local source = "local a,b,c,d " .. ("function f() "):rep(100) .. ("function f()a(b,c,d)end "):rep(500) .. ("end "):rep(100)
while true do assert(load(source)) end
