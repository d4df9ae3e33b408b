local callee = function() end
for _ = 1, 15000 do callee = setmetatable({}, { __call = callee }) end
while true do callee() end
