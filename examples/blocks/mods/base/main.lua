local models = require "models"

game.define_block {
  name = "stone", id = 1, durability = 30, model = models.cube "stone",
  on_click = function(at, durability)
    game.say(("stone at %s takes %d more hits"):format(at, durability - 1))
  end,
}

return { cube = models.cube }
