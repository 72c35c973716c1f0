task:
  family: random_mdp
data:
  tasks: 40000
  collectors: {psrl: 1}
model:
  context_layers: 2
  query_layers: 1
train:
  steps: 4500
  batch_size: 64
eval:
  agents: [psrl, beb, mbie_eb, ucrl2, epsilon_greedy, random]
offline:
  agents: [psrl, greedy]
