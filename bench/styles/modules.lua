-- Module tables: a market whose data is plain tables and whose code is `module.function(data)`.
local util, goods, town, trade = {}, {}, {}, {}
local config = { tax = 0.125, spoilage = 0.96875, limits = { low = 1, high = 400 } }
goods.names = { "grain", "wool", "iron", "salt", "wine", "spice" }

function util.clamp(x, low, high) return math.max(low, math.min(high, x)) end
function util.copy(source)
  local copy = {}
  for key, value in pairs(source) do copy[key] = value end
  return copy
end

function goods.price(stock)
  return util.clamp(stock.base * stock.demand / (stock.amount + 1), config.limits.low, config.limits.high)
end

function town.new(id)
  local stocks = {}
  for i, name in ipairs(goods.names) do
    stocks[name] = util.copy({ base = i * 4, demand = 20 + id * i % 17, amount = 30, output = id * i % 5 })
  end
  return { id = id, gold = 1000, stocks = stocks }
end

function town.produce(place)
  for _, name in ipairs(goods.names) do
    local stock = place.stocks[name]
    stock.amount = math.floor(stock.amount * config.spoilage) + stock.output + 1
  end
end

function trade.settle(seller, buyer, name, price)
  if buyer.gold < price then error({ code = "poor" }) end
  seller.stocks[name].amount = seller.stocks[name].amount - 1
  buyer.stocks[name].amount = buyer.stocks[name].amount + 1
  seller.gold, buyer.gold = seller.gold + price, buyer.gold - price
  return price
end

function trade.between(a, b)
  local volume = 0
  for _, name in ipairs(goods.names) do
    local ask, bid = goods.price(a.stocks[name]), goods.price(b.stocks[name])
    if a.stocks[name].amount > 0 and bid > ask * (1 + config.tax) then
      local ok, paid = pcall(trade.settle, a, b, name, math.floor((ask + bid) / 2))
      if ok then volume = volume + paid end
    end
  end
  return volume
end

local towns, volume = {}, 0
for id = 1, 64 do towns[id] = town.new(id) end
for day = 1, 2200 do
  for id, place in ipairs(towns) do
    town.produce(place)
    place.gold = place.gold + 40
    volume = volume + trade.between(place, towns[(id + day) % #towns + 1])
  end
end
print(string.format("%d", volume))
