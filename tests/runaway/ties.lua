local tie = "2.4703282292062327208051355972539009090e-324"
while true do
  local _ = tonumber(tie), tie + 0, math.abs(tie)
  for _ = 1, tie do end
end
