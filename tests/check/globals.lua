local is_ready = true
function update() return later, stored, raw, by_reference, arg, string, vec3 end
later, _G.stored = 1, 2
rawset(_G, "raw", &by_reference)

print(missing)                                      --! global 'missing' is read but defined nowhere
pritn(1)                                            --! did you mean 'print'?
updaet()                                            --! did you mean 'update'?
if is_raedy then print(1) end                       --! did you mean 'is_ready'?
too_early()                                         --! 'too_early'
local function too_early() end

local unpack = table.unpack or unpack
if love then love.run() end
if is_ready and DEBUG then print(_G.absent, setfenv) end
do
  local _ENV = { print = print }
  print(anything)
end
