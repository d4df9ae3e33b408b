local serial, list = require "perilune.serial", {}
for i = 1, 1e5 do list[i] = {} end
while true do serial.decode(serial.encode(list)) end
