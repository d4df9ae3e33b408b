local kept = ("\0"):rep(25e6)
print(#("%q"):format(kept .. ""), kept)
