local points, matrix = array.new("vec3", 1e6), mat4.identity()
while true do points:transform_points(matrix):add_scaled(points, 2):sum() end
