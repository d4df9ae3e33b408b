-- All of Lua 5.4 works.
local words = {}
for word in ("the eagle has landed"):gmatch "%a+" do
  words[#words + 1] = word:upper()
end
print(table.concat(words, " "))

-- Vectors are values, like numbers. Making one allocates nothing.
local velocity = vec3(3, 4, 0) + 0.5 * vec3(0, -8, 8)
print(velocity, velocity:length())

-- A record is a table whose fields have types and fixed slots.
record Ship { name: string, fuel: float = 100 }

function Ship:burn(amount: float)
  self.fuel = self.fuel - amount
end

local eagle: Ship = Ship { name = "Eagle" }
eagle:burn(12.5)
print(eagle.name, eagle.fuel)
print(pcall(function() eagle.fuel = "full" end))

-- A reference lets a function change a variable or a field.
local function halve(value) value[] = value[] / 2 end
halve(&eagle.fuel)
print(eagle.fuel)

-- A typed array is packed.
local path = array.new("vec2", 3):fill(vec2(1, 2))
path:push(vec2(5, 8))
print(#path, path[4])
