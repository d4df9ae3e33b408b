-- A signal that packs its arguments and hands them to listeners.
local listeners, sum = {}, 0
for i = 1, 4 do listeners[i] = function(a, b) sum = sum + a + b end end
local function emit(...)
  local args = table.pack(...)
  for _, listener in ipairs(listeners) do listener(table.unpack(args, 1, args.n)) end
end
for i = 1, 400000 do emit(i, 1) end
print(sum)
