-- An edit of main.lua that live sheep could not follow.
record Sheep : Entity { wool: string = "white" }
