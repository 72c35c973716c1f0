task:
  family: gaussian_bandit
agents:
  thompson_paper: {kind: thompson, prior: moment_matched}
  thompson_vote: {kind: optimistic_thompson, draws: 100}
  empirical: {kind: lcb, bonus: 0}
data:
  tasks: 8000
  collectors: {thompson: 16, ucb_tuned: 2, dirichlet_mixture: 2}
  labels: posterior
  contexts: 64
model:
  encoding: transitions
  width: 32
  heads: 2
  context_layers: 0
  query_layers: 3
train:
  steps: 1000
  # Prefixes of one history teach much the same, so many histories beat many prefixes.
  batch_size: 64
  contexts: 8
eval:
  tasks: 2000
  agents: [thompson, thompson_paper, gittins, sharpened_thompson, ucb, ucb_tuned, greedy]
offline:
  sources: [dirichlet_mixture, expert]
  agents: [thompson_vote, lcb, empirical]
shift:
  - {}
  - {task.noise: 0}
  - {task.noise: 0.5}
  - {task.family: bernoulli_bandit}
  - {eval.episodes: 1000}
  - {task.offset: 0.5}
  - {task.offset: -1}
