# The shipped multitask model: two_plates.yaml with a sentence encoder, for four tasks.
data:
  held_out: 0.02
policy:
  language: Xenova/all-MiniLM-L6-v2
  max_tokens: 32
  rate: 20
  horizon: 25
  dropout: 0
  sigma: [0.03, 1.0]
training:
  steps: 40000
  batch_size: 64
  mass_weight: 0.3
  anneal: 0.15
  state_noise: 0.05
  history_noise: 0.02
  image_shift: 0
  colour_jitter: 0.03
