local points = array.new("vec3", 1e6)
while true do points:add(points) end
