local clock = os.clock
while true do clock() clock() clock() clock() end
