seed: 0
task: {family: bernoulli_bandit, arms: 5, batch: null, batches: 4, aim: reward}
eval:
  tasks: 20
  episodes: 400
  steps: null
  agents: [even]
  tuning_tasks: 4
  epsilons: [0.0]
  temperature: 1.0
  tune_temperature: true
  window: null
  each_step: false
  seed: null
agents:
  even: {kind: even}
