task:
  family: dark_room_permuted
data:
  tasks: 10000
  episodes: 4
  contexts: 8
  collectors: {uniform_pairs: 2, random: 1, psrl_true_prior: 1}
model:
  encoding: transitions
  width: 32
  context_layers: 0
  query_layers: 2
  xi: false
  distinct: true
  window: 1
train:
  steps: 2500
  batch_size: 32
  contexts: 16
  validate_every: 5000
  validation_tasks: 50
eval:
  tasks: 200
  agents: [psrl_true_prior, random]
offline:
  sources: [uniform_pairs]
  sizes: [0, 1]
  agents: [psrl_true_prior]
