record Item from "items"
record Sword : Item { edge: int = 3 }

local sword: Sword = Sword { weight = 2 }
print(sword.weight, sword.edge, require "ai".name, require "ai.plan".steps)
print(select(2, pcall(require "ai.plan".fail)))
return { answer = 42 }
