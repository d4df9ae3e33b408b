-- Quaternions and matrices are built in. The pointer tilts the cube.

local corners = {}
for bits = 0, 7 do
  corners[bits] = vec3(bits & 1, bits >> 1 & 1, bits >> 2) * 2 - 1
end

local angle = 0

function frame(seconds)
  angle = angle + seconds
  local tilt = (input.pointer().y / screen.size.y - 0.3) * 2
  local rotation = quat.from_axis_angle(vec3(1, 0, 0), tilt)
    * quat.from_axis_angle(vec3(0, 1, 0), angle)
  local to_view = mat4.from_rotation_translation(rotation, vec3(0, 0, 5))

  local function project(corner: vec3)
    local point = to_view:transform_point3(corner)
    return screen.size / 2 + point:truncate() * 340 / point.z
  end

  screen.clear "#0b1020"
  for bits = 0, 7 do
    local from = project(corners[bits])
    for axis = 0, 2 do
      screen.line(from, project(corners[bits | 1 << axis]), "skyblue")
    end
    screen.circle(from, 4, "gold")
  end
end
