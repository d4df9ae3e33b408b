-- The processor is slow on denormal numbers.
local tiny = vec4(1e-40)
local points, matrices = array.new("vec3", 1000):fill(vec3(1e-40)), array.new("mat4", 1000):fill(mat4(tiny, tiny, tiny, tiny))
while true do
  points:transform_points(quat.IDENTITY):scale(1)
  matrices:mul(mat4.IDENTITY)
end
