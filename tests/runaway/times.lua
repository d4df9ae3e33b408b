while true do os.time { year = 2000, month = 1e6, day = 1e6 } os.date("*t") end
