# One fixed task, so a model that is pretrained on it only memorises its policy.
task:
  family: riverswim
agents:
  greedy_true_prior: {draws: 32}
data:
  tasks: 200
  collectors: {psrl: 1, random: 1}
train:
  steps: 300
  validation_tasks: 20
eval:
  tasks: 100
  tuning_tasks: 100
  agents: [greedy_river_prior, psrl, mbie_eb, ucrl2, epsilon_greedy, random]
