local matrices = array.new("mat4", 0)
while true do matrices:resize(1e6):resize(0) end
