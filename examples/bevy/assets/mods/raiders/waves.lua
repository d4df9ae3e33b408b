return {
  { count = 1, health = 20, bounty = 10 },
  { count = 2, health = 30, bounty = 20 },
  { count = 3, health = 40, bounty = 30 },
}
