task:
  family: dark_room_stitching
data:
  tasks: 100
  episodes: 3
  collectors: {two_runs: 1}
model:
  encoding: transitions
  width: 32
  context_layers: 0
  query_layers: 2
  xi: false
  distinct: true
train:
  steps: 300
  batch_size: 8
  contexts: 64
  # Without it, most seeds follow the goal alone, and leave the runs.
  weight_decay: 1.0
  validation_tasks: 2
eval:
  tasks: 20
  agents: [psrl_true_prior, random]
offline:
  sources: [two_runs]
  sizes: [2]
  agents: [psrl_true_prior, greedy]
  tasks: 20
