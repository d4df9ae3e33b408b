-- A tree that is walked by a fresh generator each time.
local function tree(depth) return depth > 0 and { tree(depth - 1), tree(depth - 1), value = depth } or nil end
local function walk(node) if node then walk(node[1]) coroutine.yield(node.value) walk(node[2]) end end
local root, sum = tree(4), 0
for _ = 1, 60000 do for value in coroutine.wrap(function() walk(root) end) do sum = sum + value end end
print(sum)
