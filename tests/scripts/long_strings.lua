-- Equal long strings are different objects, and no script can tell.
for _, length in ipairs { 39, 40, 41, 255, 257, 700 } do
  local function fresh(last) return ("x"):rep(length - 1) .. (last or "y") end
  local constant = load("return '" .. fresh() .. "'")()
  local is_constant = load("return ... == '" .. fresh() .. "'")
  local read = load("return (...)." .. fresh())
  local write = load("local t, value = ... t." .. fresh() .. " = value")
  for round = 1, 10 do
    assert(fresh() == fresh() and fresh() == constant and constant == fresh() and is_constant(fresh()))
    assert(fresh() ~= fresh "z" and not is_constant(fresh "z") and fresh() <= fresh())
    assert(rawequal(fresh(), fresh()) and not rawequal(fresh(), fresh "z"))

    local t = { [fresh()] = round }
    assert(t[fresh()] == round and t[constant] == round and read(t) == round and rawget(t, fresh()) == round)
    assert(t[fresh "z"] == nil and next(t, fresh()) == nil and next(t) == constant)
    t[fresh()] = nil
    assert(next(t) == nil)

    local named = {}
    write(named, 1)
    named[fresh()] = named[fresh()] + 1
    rawset(named, fresh(), read(named) + 1)
    assert(read(named) == 3 and next(named, fresh()) == nil)
    local child = setmetatable({}, { __index = named })
    assert(child[fresh()] == 3 and child[fresh "z"] == nil)
    named[fresh "z"] = 4
    assert(child[fresh "z"] == 4 and &child[fresh()] == &child[fresh()])
  end

  -- A string outlives the key that it was once found equal to.
  local kept = fresh "k"
  do
    local t = { [fresh "k"] = true }
    assert(t[kept])
  end
  collectgarbage()
  for i = 1, 20 do local _ = { [fresh(string.char(64 + i))] = true } end
  assert(({ [kept] = 1 })[fresh "k"] == 1 and kept == fresh "k")

  local weak = setmetatable({ [fresh "w"] = fresh "v" }, { __mode = "kv" })
  collectgarbage()
  assert(weak[fresh "w"] == fresh "v")
end

local long = ("a"):rep(50)
assert(1 .. long .. 2.5 .. long .. -3 == table.concat { "1", long, "2.5", long, "-3" })
assert(#(long .. "\0" .. 7 .. "\0") == 53 and (long .. 7 .. "\0" .. 8):sub(-3) == "7\0008")

do -- Strings that share bytes keep their own text, whichever is appended to, cut or dropped.
  math.randomseed(7)
  local texts, models = {}, {}
  local function remember(text, model)
    local at = math.random(6)
    texts[at], models[at] = text, model
  end
  for at = 1, 6 do texts[at], models[at] = "", "" end
  for round = 1, 300 do
    local at, way = math.random(6), math.random(5)
    local text, model = texts[at], models[at]
    if way <= 3 and #text < 3000 then
      for piece = 1, 5 do
        text, model = text .. ("p"):rep(piece * 9) .. round, table.concat { model, ("p"):rep(piece * 9), round }
      end
      remember(text, model)
      remember(text .. "!", table.concat { model, "!" })
      remember(text .. "?", table.concat { model, "?" })
    else
      local first, last = math.random(1, 30), -math.random(1, 2)
      remember(text:sub(first, last), string.char(model:byte(first, last)))
    end
    for index, kept in ipairs(texts) do assert(kept == models[index] and #kept == #models[index]) end
    assert(({ [texts[at]] = true })[models[at]])
  end
end

do -- A small part of a string does not keep all of it alive.
  collectgarbage()
  local before, part = collectgarbage "count", ("z"):rep(1 << 20)
  while #part > 300 do part = part:sub(#part // 3) end
  collectgarbage()
  assert(collectgarbage "count" < before + 100 and part:find "^z+$")
end
