task:
  family: bernoulli_bandit
agents:
  thompson_vote: {kind: optimistic_thompson, draws: 100}
  empirical: {kind: lcb, bonus: 0}
data:
  tasks: 20000
  collectors: {thompson: 8, ucb_tuned: 1, dirichlet_mixture: 1}
  labels: posterior
  contexts: 16
model:
  width: 32
  context_layers: 2
  query_layers: 1
train:
  steps: 2000
  batch_size: 256
eval:
  tasks: 4000
  agents: [thompson, gittins, ids, sharpened_thompson, ucb, ucb_tuned, epsilon_greedy]
offline:
  agents: [thompson_vote, lcb, empirical]
