-- Lists of things that come and go.
local lists = {}

-- Calls `advance(item, ...)` for each item, and drops those whose `gone` is then true.
function lists.update(list, advance, ...)
  local kept = 0
  for index = 1, #list do
    local item = list[index]
    list[index] = nil
    advance(item, ...)
    if not item.gone then
      kept += 1
      list[kept] = item
    end
  end
end

return lists
