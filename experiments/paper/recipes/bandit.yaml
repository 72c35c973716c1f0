# The built-in gaussian_bandit model, offline and under shifts.
task: {family: gaussian_bandit}
agents:
  biased: {kind: expert, share: [0, 0.5, 1]}
eval:
  tasks: 1000
  agents: [thompson, thompson_paper, ucb_tuned]
offline:
  sources: [dirichlet_mixture, biased]
  agents: [thompson_vote, lcb]
  tasks: 10000
