-- Builds and works through one structure of a given size: `scaling.lua NAME SIZE`.
local cases = {}

function cases.appends(size)
  local list = {}
  for i = 1, size do list[#list + 1] = i end
  return #list
end

function cases.queue(size)
  local queue, head, tail = {}, 1, 0
  for i = 1, 4 * size do
    tail = tail + 1
    queue[tail] = i
    if i > size then queue[head], head = nil, head + 1 end
  end
  return tail - head + 1
end

function cases.churn(size)
  local dictionary, count = {}, 0
  for i = 1, 3 * size do
    dictionary["key" .. i] = i
    dictionary["key" .. i - size] = nil
  end
  for _ in pairs(dictionary) do count = count + 1 end
  return count
end

function cases.strings(size)
  local pieces = {}
  for i = 1, size do pieces[i] = string.format("%07d", i % 10000000) .. "," end
  return #table.concat(pieces) // 8
end

function cases.sorting(size)
  local list, seed = {}, 1
  for i = 1, size do
    seed = seed * 48271 % 2147483647
    list[i] = seed
  end
  table.sort(list, function(a, b) return a > b end)
  return #list
end

function cases.coroutines(size)
  local function body() while true do coroutine.yield(1) end end
  local live, count = {}, 0
  for i = 1, size do live[i] = coroutine.wrap(body) end
  for _ = 1, 4 do
    for i = 1, size do count = count + live[i]() end
  end
  return count // 4
end

local name, size = ...
size = math.tointeger(tonumber(size))
assert(cases[name](size) == size)
print(size)
