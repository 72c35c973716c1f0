# Longer rivers, and a model of 7 million weights. ../benchmark/README.md estimates its cost.
task: {family: river, states: 12, horizon: 40}
data:
  tasks: 4000000
model: {width: 256, heads: 4, context_layers: 6, query_layers: 4}
train:
  steps: 50000
  batch_size: 2048
  muon_rate: 0.01
  adam_rate: 0.002
  weight_decay: 0.01
  memory: 8
  save_every: 1000
  validate_every: 5000
  validation_tasks: 1000
eval:
  tasks: 20000
