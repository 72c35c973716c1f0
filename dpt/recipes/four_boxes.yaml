task:
  family: four_boxes
data:
  tasks: 700
  episodes: 12
  contexts: 8
  collectors: {uniform_pairs: 3, random: 1}
model:
  encoding: transitions
  width: 32
  context_layers: 0
  query_layers: 2
  xi: false
  window: 1
train:
  steps: 5000
  batch_size: 16
  contexts: 32
  adam_rate: 0.004
  validate_every: 5000
  validation_tasks: 12
eval:
  tasks: 100
  agents: [random]
offline:
  sources: [uniform_pairs, expert]
  sizes: [0, 1]
  agents: [random]
  tasks: 400
