task:
  family: linear_bandit
agents:
  thompson_paper: {kind: thompson, prior: per_arm}
  regression: {kind: linucb, alpha: 0, ridge: 1}
  thompson_vote: {kind: optimistic_thompson, prior: per_arm, draws: 100}
data:
  tasks: 30000
  collectors: {thompson_paper: 1}
  labels: posterior
model:
  encoding: transitions
  context_layers: 0
  query_layers: 3
train:
  steps: 1500
  batch_size: 32
  contexts: 16
  validate_every: 5000
  validation_tasks: 1000
eval:
  agents: [lints, linucb, thompson_paper, ucb1]
offline:
  sources: [thompson_paper]
  agents: [regression, thompson_vote]
