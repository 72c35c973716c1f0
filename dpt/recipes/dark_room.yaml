task:
  family: dark_room
data:
  tasks: 30000
  episodes: 6
  collectors: {uniform_pairs: 1, random: 1, psrl_true_prior: 1, psrl_each_step: 4}
model:
  encoding: transitions
  context_layers: 0
  query_layers: 3
  xi: false
  distinct: true
train:
  steps: 3000
  batch_size: 32
  contexts: 32
  weight_decay: 0.05
  validate_every: 5000
  validation_tasks: 50
eval:
  tasks: 400
  agents: [psrl_true_prior, psrl_refuted, room_search, random]
offline:
  sources: [uniform_pairs, expert]
  sizes: [0, 1, 2, 4]
  agents: [psrl_true_prior]
