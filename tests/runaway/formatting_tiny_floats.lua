while true do local _ = ("%.99g"):format(5e-324) end
