# D3IL Avoiding, on the arrays that benchmarks/avoiding_arrays.py writes. A step is 35 ms.
data:
  rate: 28.571428571428573
  held_out: 0.05
policy:
  rate: 28.571428571428573
  horizon: 24
  replan_rate: 3.571428571428572
  anchors: {action_0: state_0, action_1: state_1}
  width: 192
  depth: 3
training:
  steps: 3000
  learning_rate: 2e-3
