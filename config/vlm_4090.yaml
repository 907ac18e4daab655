# A frozen SmolVLM2-500M at its full resolution, half of its language layers, and a 23M expert.
# Sized for an RTX 4090's 24 GB by arithmetic. It has not run on a GPU; see docs/language.md.
policy:
  backbone: {name: HuggingFaceTB/SmolVLM2-500M-Video-Instruct, layers: 16, image_size: 512}
  width: 512
  depth: 8
  dropout: 0.1
training:
  steps: 50000
  batch_size: 256
  learning_rate: 3.0e-4
