# A wider gaussian_bandit recipe, with more of the lopsided data that offline tests use.
task: {family: gaussian_bandit}
agents:
  biased: {kind: expert, share: [0, 0.5, 1]}
data:
  tasks: 20000
  collectors: {thompson: 12, ucb_tuned: 2, dirichlet_mixture: 6}
model: {width: 48, heads: 6}
train:
  steps: 3000
  batch_size: 16
  contexts: 40
  validate_every: 3000
eval:
  tasks: 1000
  agents: [thompson, thompson_paper, ucb_tuned]
offline:
  sources: [dirichlet_mixture, biased]
  agents: [thompson_vote, lcb]
  tasks: 10000
