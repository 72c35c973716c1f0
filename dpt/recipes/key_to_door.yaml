task:
  family: key_to_door
data:
  tasks: 20000
  episodes: 8
  contexts: 8
  labels: posterior
  collectors: {psrl_refuted: 1, psrl_each_step: 2, random: 1}
model:
  encoding: transitions
  heads: 3
  context_layers: 1
  query_layers: 3
  reads_rewards: true
  positions: true
train:
  steps: 2500
  batch_size: 16
  contexts: 3
  validate_every: 5000
  validation_tasks: 100
eval:
  tasks: 1000
  agents: [psrl_true_prior, psrl_refuted, psrl_each_step, random]
