assert(load(("a=1 "):rep(4e6)))
