task:
  family: contextual_bandit
agents:
  regression: {kind: linucb, alpha: 0, ridge: 1}
data:
  tasks: 10000
  collectors: {lints: 1}
  labels: posterior
  contexts: 64
model:
  encoding: transitions
  context_layers: 0
  query_layers: 4
train:
  steps: 2000
  batch_size: 32
  contexts: 24
  validate_every: 5000
  validation_tasks: 500
eval:
  agents: [lints, linucb, random]
offline:
  agents: [regression, lints]
