# Everything is derived from the data. Copy this file and set only what you want to change;
# docs/training.md lists every key.
data: {}
policy: {}
training: {}
