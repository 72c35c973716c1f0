# The paper's own bandit settings. It trains for days, so experiments.paper leaves it out.
task: {family: gaussian_bandit}
data:
  tasks: 100000
  collectors: [dirichlet_mixture]
  labels: optimal
  contexts: 500
model:
  width: 32
  heads: 4
  context_layers: 3
  query_layers: 4
train:
  # 300 epochs of 80,000 histories.
  steps: 375000
  batch_size: 64
  contexts: 500
  optimizer: adamw
  adam_rate: 1e-4
  weight_decay: 1e-4
  validate_every: 12500
eval:
  tasks: 200
  agents: [thompson_paper, ucb, greedy]
