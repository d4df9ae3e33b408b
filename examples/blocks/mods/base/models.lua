local models = {}

function models.cube(texture) return "cube/" .. texture end

return models
