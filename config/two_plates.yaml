# The shipped two_plates model. The simulator's cameras never move or change colour.
data:
  held_out: 0.03
policy:
  rate: 20
  horizon: 25
  dropout: 0
  sigma: [0.03, 1.0]
training:
  steps: 8000
  batch_size: 64
  state_noise: 0.05
  history_noise: 0.02
  image_shift: 0
  colour_jitter: 0.03
