task:
  family: linear_bandit
agents:
  thompson_paper: {kind: thompson, prior: per_arm}
data:
  tasks: 100000
  collectors: {thompson_paper: 1, lints: 1}
train:
  batch_size: 256
eval:
  agents: [lints, linucb, thompson_paper, ucb1]
