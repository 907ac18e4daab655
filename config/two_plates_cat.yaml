# two_plates.yaml with CAT's register tokens for time steps.
data:
  held_out: 0.03
policy:
  representation: cat
  cat: {latent: 24, steps: 1000}
  dropout: 0
  sigma: [0.03, 1.0]
training:
  steps: 16000
  batch_size: 64
  state_noise: 0.05
  history_noise: 0.02
  image_shift: 0
  colour_jitter: 0.03
