task.spawn(function()
  while true do
    wait()
    for _, position, velocity in world.query("Position", "Velocity") do
      position.value = position.value + velocity.value * 0.5
    end
  end
end)
