-- A coroutine may yield inside protected calls, metamethods, iterators and `__close`.
local yield = coroutine.yield

-- Answers each yield with what it yielded, and checks the list of those.
local function run(expected, body)
  local co, seen = coroutine.create(body), {}
  local ok, value = coroutine.resume(co)
  while coroutine.status(co) ~= "dead" do
    seen[#seen + 1] = tostring(value)
    ok, value = coroutine.resume(co, value)
  end
  assert(ok, value)
  assert(table.concat(seen, " ") == expected, table.concat(seen, " "))
end

run("1 2 3", function()
  local ok, inner_ok, message = pcall(pcall, function() error(yield(1) + yield(2)) end)
  assert(ok and not inner_ok and message == 3)
  assert(select(2, xpcall(function() error(yield(3)) end, function(n) return n * 2 end)) == 6)
end)

local meta = {}
for name in ("add sub mul div mod pow idiv band bor bxor shl shr unm bnot len concat index call"):gmatch("%a+") do
  meta["__" .. name] = function() return yield(name) end
end
meta.__newindex = function(self, key, value) rawset(self, key, yield(value)) end
meta.__lt = function() return yield(true) end
meta.__le = function() return yield(false) end
meta.__eq = function() return yield(0) end
local o = setmetatable({}, meta)

run("add sub mul div mod pow idiv band bor bxor shl shr unm bnot len index index call", function()
  local results = { o + 1, 1 - o, o * o, o / 2, o % 2, o ^ 2, o // 2, o & 1, 1 | o, o ~ 1, o << 1, 1 >> o, -o, ~o, #o,
    o.x, o[1], o() }
  assert(table.concat(results) == "addsubmuldivmodpowidivbandborbxorshlshrunmbnotlenindexindexcall")
end)
run("concat concat", function() assert("a" .. "b" .. o .. "c" .. o == "abconcat") end)
run("true false 0 0 true 5", function()
  if not (o < 1) or o <= 1 then error("wrong branch") end
  local twin = setmetatable({}, meta)
  assert((o == twin) == true and (o ~= twin) == false and (1 > o) == true)
  o.field = 5
  assert(rawget(o, "field") == 5)
end)

run("pairs 1 2 nil", function()
  local function step(_, i) return yield(i < 2 and i + 1 or nil) end
  local sum = 0
  for i in pairs(setmetatable({}, { __pairs = function() yield("pairs") return step, nil, 0 end })) do sum = sum + i end
  assert(sum == 3)
end)

local function closer(name) return setmetatable({}, { __close = function() yield(name) end }) end
run("block b a failed loop", function()
  do local x <close> = closer "block" end
  local function returns(...)
    local a <close> = closer "a"
    local b <close> = closer "b"
    return ...
  end
  assert(table.concat({ returns(1, 2, 3) }) == "123")
  assert(select(2, pcall(function()
    local x <close> = closer "failed"
    error(7)
  end)) == 7)
  for _ in next, { 1 }, nil, closer "loop" do break end
end)
