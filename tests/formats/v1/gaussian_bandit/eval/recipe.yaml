seed: 0
task: {family: gaussian_bandit, arms: 5, noise: 0.3}
eval:
  tasks: 10
  episodes: 3
  steps: null
  agents: [epsilon_greedy]
  tuning_tasks: 4
  epsilons: [0.01, 0.1, 0.3]
  temperature: 1.0
  seed: null
agents:
  epsilon_greedy:
    kind: epsilon_greedy
    pseudo_counts: false
    epsilon: [0.0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7]
