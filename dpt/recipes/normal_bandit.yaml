task:
  family: normal_bandit
agents:
  thompson_vote: {kind: optimistic_thompson, draws: 100}
  empirical: {kind: lcb, bonus: 0}
data:
  collectors: {thompson: 9, dirichlet_mixture: 1}
  labels: posterior
  contexts: 16
model:
  width: 32
  query_layers: 1
train:
  batch_size: 256
eval:
  agents: [thompson, gittins, ids, sharpened_thompson, bayes_ucb, ucb1]
offline:
  agents: [thompson_vote, lcb, empirical]
