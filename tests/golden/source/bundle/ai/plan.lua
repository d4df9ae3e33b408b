return {
  steps = 4,
  fail = function() error "no plan" end,
}
