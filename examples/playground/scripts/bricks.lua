-- Steer with the arrow keys or the pointer.
-- Space or a tap serves the ball.

record Box { corner: vec2, size: vec2, colour: string = "white" }
record Brick : Box { points: int }
record Ball { at: vec2, heading: vec2, speed: float = 220 }

local RADIUS <const> = 4
local COLOURS = { "tomato", "orange", "gold", "turquoise", "skyblue" }

local paddle: Box = Box { corner = vec2(208, 298), size = vec2(64, 8) }
local ball: Ball? = nil
local bricks, score, lives = {}, 0, 0
local last_pointer = input.pointer()

function Box:draw() screen.rect(self.corner, self.size, self.colour) end
function Box:centre() return self.corner + self.size / 2 end

-- The way in which the box pushes a ball that hits it.
function Box:normal_for(ball: Ball)
  local nearest = ball.at:clamp(self.corner, self.corner + self.size)
  local away = ball.at - nearest
  if away:length() < RADIUS and away:dot(ball.heading) < 0 then
    return away:normalize()
  end
end

local function new_game()
  bricks, score, lives = {}, 0, 3
  for row, colour in ipairs(COLOURS) do
    for column = 0, 9 do
      bricks[#bricks + 1] = Brick {
        corner = vec2(12 + 46 * column, 24 + 16 * row),
        size = vec2(42, 12),
        colour = colour,
        points = 60 - 10 * row,
      }
    end
  end
end

local function steer(seconds: float)
  local x, pointer = paddle.corner.x, input.pointer()
  if input.down "left" then x = x - 360 * seconds end
  if input.down "right" then x = x + 360 * seconds end
  if pointer ~= last_pointer then x = pointer.x - paddle.size.x / 2 end
  last_pointer = pointer
  paddle.corner = paddle.corner:with_x(x):clamp(0, screen.size - paddle.size)
end

function Ball:fly(seconds: float)
  self.at = self.at + self.heading * self.speed * seconds
  local x, y = self.heading:unpack()
  if self.at.x < RADIUS then x = math.abs(x) end
  if self.at.x > screen.size.x - RADIUS then x = -math.abs(x) end
  if self.at.y < RADIUS then y = math.abs(y) end
  if math.abs(y) < 0.2 then y = y < 0 and -0.2 or 0.2 end
  self.heading = vec2(x, y):normalize()

  if paddle:normal_for(self) then
    self.heading = (self.at - paddle:centre()):with_y(-24):normalize()
  end
  for index, brick: Brick in ipairs(bricks) do
    local normal = brick:normal_for(self)
    if normal then
      self.heading = self.heading:reflect(normal)
      self.speed, score = self.speed + 3, score + brick.points
      return table.remove(bricks, index)
    end
  end
end

local function play(seconds: float)
  steer(seconds)
  if ball then
    ball:fly(seconds)
    if ball.at.y > screen.size.y then ball, lives = nil, lives - 1 end
    if #bricks == 0 then ball, lives = nil, 0 end
    if lives == 0 then print(#bricks == 0 and "You win!" or "Game over.", score) end
  elseif input.down "space" or input.down "pointer" then
    if lives == 0 then new_game() end
    ball = Ball { at = paddle:centre() - vec2(0, 10), heading = vec2(0.6, -0.8) }
  end
end

function frame(seconds)
  -- Short steps keep the ball from passing through a brick.
  local steps = math.ceil(seconds * 240)
  for _ = 1, steps do play(seconds / steps) end

  screen.clear "#0b1020"
  paddle:draw()
  for _, brick in ipairs(bricks) do brick:draw() end
  screen.text(vec2(12, 10), ("Score %d   Lives %d"):format(score, lives))
  if ball then
    screen.circle(ball.at, RADIUS)
  else
    screen.text(vec2(120, 190), "Tap here, then arrows or drag", "silver")
  end
end

new_game()
