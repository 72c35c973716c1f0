task:
  family: random_mdp
agents:
  # Rewards are unbounded, so Rmax is a constant to tune.
  mbie_eb: {bonus: [0, 0.1, 0.2, 0.3, 0.5], max_reward: [1.5, 2, 2.5, 3]}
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
