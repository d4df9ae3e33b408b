record Item { weight: float = 1 }
return { Item = Item }
