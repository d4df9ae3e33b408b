local serial, text = require "perilune.serial", "x"
while true do text = serial.encode { text, text .. "!" } end
