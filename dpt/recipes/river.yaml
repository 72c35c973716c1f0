task:
  family: river
agents:
  greedy_true_prior: {draws: 32}
data:
  tasks: 20000
  collectors: {psrl: 1, mbie_eb: 1, psrl_true_prior: 1}
model:
  width: 32
  heads: 2
  context_layers: 2
  query_layers: 1
train:
  steps: 1400
  batch_size: 128
  validate_every: 1400
eval:
  tuning_tasks: 300
  agents: [psrl_true_prior, greedy_true_prior, psrl, mbie_eb, ucrl2, epsilon_greedy, random]
offline:
  agents: [psrl_true_prior, psrl, greedy]
shift:
  - {}
  - {eval.episodes: 200}
  - {task.drag: 0.2}
  - {task.lure: 0.2}
