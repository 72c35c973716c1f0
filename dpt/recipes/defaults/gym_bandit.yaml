# For a bandit that shows no table. Its labels are its collectors' last choices, so all must learn.
data:
  tasks: 10000
  collectors: {thompson: 1, sharpened_thompson: 1}
  contexts: 16
model: {width: 32, context_layers: 2, query_layers: 1}
train:
  batch_size: 256
  validation_tasks: 100
eval:
  tasks: 500
  tuning_tasks: 200
  agents: [thompson, sharpened_thompson, ucb_tuned, epsilon_greedy, random]
