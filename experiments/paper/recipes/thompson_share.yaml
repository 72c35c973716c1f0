# Lin, Bai and Mei's bandit. plan.py varies the share of Thompson data, and ablates.
task: {family: bernoulli_bandit}
data:
  tasks: 10000
  collectors: [thompson]
  contexts: 32
model:
  encoding: transitions
  width: 48
  heads: 6
  context_layers: 0
  query_layers: 3
train:
  steps: 1500
  batch_size: 16
  contexts: 32
  validate_every: 5000
eval:
  tasks: 4000
  episodes: 200
  agents: [thompson]
