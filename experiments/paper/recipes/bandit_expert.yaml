# DPT-Exp: the collector's point mass is on the best arm.
task: {family: gaussian_bandit}
agents:
  expert: {share: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]}
  biased: {kind: expert, share: [0, 0.5, 1]}
data:
  tasks: 20000
  collectors: [expert]
  labels: optimal
model: {width: 48, heads: 6}
train:
  steps: 1500
  batch_size: 32
  contexts: 8
  validate_every: 1500
  validation_tasks: 20
offline:
  sources: [biased]
  agents: [lcb]
  tasks: 10000
