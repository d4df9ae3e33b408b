-- no-stress
-- The options of `collectgarbage`, and that memory really comes back.
local fails = require("support").fails
collectgarbage("incremental")
assert(collectgarbage() == 0 and collectgarbage("isrunning") == true)
assert(collectgarbage("stop") == 0 and collectgarbage("isrunning") == false)

local before = collectgarbage("count")
local function litter(count) for i = 1, count do local _ = { i } end end
litter(20000)
assert(collectgarbage("count") > before + 500)
repeat until collectgarbage("step")
assert(collectgarbage("isrunning") == false)
collectgarbage("collect")
assert(collectgarbage("count") < before + 200)

assert(collectgarbage("restart") == 0 and collectgarbage("isrunning"))
litter(300000)
assert(collectgarbage("count") < before + 10000)

collectgarbage("incremental", 160, 400)
assert(collectgarbage("setpause", 120) == 160 and collectgarbage("setstepmul", 200) == 400)
assert(collectgarbage("generational") == "incremental" and collectgarbage("incremental") == "generational")
assert(collectgarbage("setpause", 200) == 120 and collectgarbage("setstepmul", 100) == 200)
fails("invalid option 'everything'", collectgarbage, "everything")

-- Stores into objects that the collector has already visited are not lost.
local old, captured = {}, nil
local function capture(value) captured = value end
for i = 1, 2000 do
  old[i % 50 + 1], old.field, old[-1 - i % 7] = { i }, { i }, { i }
  capture { i }
  setmetatable(old, { i })
  collectgarbage("step")
  litter(3)
  assert(old[i % 50 + 1][1] == i and old.field[1] == i and old[-1 - i % 7][1] == i)
  assert(captured[1] == i and getmetatable(old)[1] == i)
end
