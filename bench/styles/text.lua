-- Text: writes a save file of sections and keys, reads it back with patterns, and fills templates.
local function write(sections)
  local lines = {}
  for _, section in ipairs(sections) do
    lines[#lines + 1] = "[" .. section.name .. "]"
    for i, value in ipairs(section) do
      lines[#lines + 1] = string.format("  item_%d = %s  ; note", i, tostring(value))
    end
  end
  return table.concat(lines, "\n")
end

local function read(text)
  local sections, current = {}, nil
  for line in text:gmatch("[^\n]+") do
    local name = line:match("^%[(%w+)%]$")
    if name then
      current = {}
      sections[name:lower()] = current
    else
      local key, value = line:gsub(";.*", ""):match("^%s*([%w_]+)%s*=%s*(.-)%s*$")
      current[key] = tonumber(value) or value:upper()
    end
  end
  return sections
end

local total = 0
for round = 1, 420 do
  local sections = {}
  for s = 1, 30 do
    local section = { name = "Zone" .. s }
    for i = 1, 16 do section[i] = i % 3 == 0 and "gem" .. (i * round % 50) or i * s + round end
    sections[s] = section
  end
  local parsed = read(write(sections))
  for s = 1, 30 do
    local message = ("You find ${item_3} and ${item_1} coins in ${missing}."):gsub("%${([%w_]+)}", parsed["zone" .. s])
    for word in message:gmatch("%S+") do
      if word:find("GEM", 1, true) or word:sub(1, 1) == "$" then total = total + #word end
    end
  end
end
print(string.format("%d", total))
