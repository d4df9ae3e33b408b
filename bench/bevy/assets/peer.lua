local Health, Regeneration = world.get_type_by_name("Health"), world.get_type_by_name("Regeneration")

function on_update()
  for _, found in ipairs(world.query():component(Health):component(Regeneration):build()) do
    local components = found:components()
    local health, regeneration = components[1], components[2]
    health.value = health.value + regeneration.value * 0.5
  end
end
