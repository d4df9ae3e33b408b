task.spawn(function()
  while true do
    wait()
    for _, health, regeneration in world.query("Health", "Regeneration") do
      health.value = health.value + regeneration.value * 0.5
    end
  end
end)
