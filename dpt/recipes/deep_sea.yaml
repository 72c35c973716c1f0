task:
  family: deep_sea
data:
  tasks: 2000
  episodes: 30
  collectors: {psrl_true_prior: 3, random: 1}
model: {width: 16, heads: 1, context_layers: 0, query_layers: 1}
train:
  steps: 600
  batch_size: 32
  validation_tasks: 20
eval:
  # Each task trains its own networks.
  tasks: 10
  tuning_tasks: 10
  agents: [psrl_true_prior, psrl, lsvi_ucb, bootstrapped_dqn, count_dqn, dqn]
offline:
  sizes: [1, 5, 20]
  agents: [psrl_true_prior, psrl]
  tasks: 100
