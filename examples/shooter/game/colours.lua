-- The palette.
local colours = {
  white = {r = 255, g = 255, b = 255},
  dim = {r = 140, g = 152, b = 200},
  shadow = {r = 70, g = 50, b = 150},
  hull = {r = 228, g = 236, b = 250},
  wing = {r = 84, g = 132, b = 220},
  dark = {r = 24, g = 22, b = 52},
  shot = {r = 110, g = 226, b = 255},
  flame = {r = 255, g = 160, b = 60},
  bomb = {r = 255, g = 70, b = 110},
  pickup = {r = 90, g = 255, b = 150},
}

-- `opacity` runs from 0 to 1.
function colours.faded(colour, opacity)
  return {r = colour.r, g = colour.g, b = colour.b, a = 255 * opacity}
end

return colours
