assert(load("f" .. ("''"):rep(4e5)))
