local matrix = mat4.from_axis_angle(vec3(1, 2, 3):normalize(), 1)
while true do tostring(matrix) end
