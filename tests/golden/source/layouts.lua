record Squad { banner: string = "red" }
record Unit { hp: int = 10, squad: Squad }
