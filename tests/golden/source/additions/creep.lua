record World from "world"
record Creep { home: World, bounty: int = 3 }
record Boss : Creep { bounty = 10 }
return { Creep = Creep, Boss = Boss }
