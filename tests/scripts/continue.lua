-- `continue` in every kind of loop, and as the name that it also is.
local seen = {}
local function note(value) seen[#seen + 1] = value end
local function noted() local text = table.concat(seen, " ") seen = {} return text end

for i = 1, 5 do
  if i % 2 == 0 then continue end
  for _, word in ipairs { "a", "b" } do
    if word == "a" then continue; end
    note(word .. i)
  end
end
assert(noted() == "b1 b3 b5")

local n = 0
while n < 4 do n += 1 if n == 2 then continue end note(n) end
while true do n += 1 if n < 7 then continue else break end end
assert(noted() == "1 3 4" and n == 7)

-- Each pass has its own variables, and what a `continue` leaves is closed.
local function closer(name) return setmetatable({}, { __close = function() note(name) end }) end
local getters = {}
for i = 1, 2 do
  local outer <close> = closer("outer")
  do
    local inner <close> = closer("inner")
    local twice = 2 * i
    getters[i] = function() return twice end
    continue
  end
  note("never")
end
assert(noted() == "inner outer inner outer" and getters[1]() == 2 and getters[2]() == 4)

-- In `repeat` it goes to the condition, which sees the locals from before it.
n = 0
repeat
  n += 1
  local done <const>, kept <close> = n == 3, closer("kept")
  if n == 1 then local inner <close> = closer("inner") continue end
  local later <close> = closer("later")
  if n == 2 then continue end
  note("end")
until note("test") or done
assert(noted() == "inner test kept later test kept end later test kept")

local function continue() return "a name" end
for _ = 1, 1 do
  continue()
  continue "text"
  continue = { continue = 1 }
  continue.continue += 1
  continue, n = continue.continue, 0
  continue += 1
  goto continue
  ::continue::
end
assert(continue == 3 and not load "continue")
