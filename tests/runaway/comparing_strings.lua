local a, b = ("x"):rep(1e7) .. "a", ("x"):rep(1e7) .. "b"
while a < b do end
