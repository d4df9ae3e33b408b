game.define_block { name = "rocket", id = 9, durability = 1, model = require("gunpowder").model }
