seed: 0
task: {family: river, states: 3, horizon: 20, drag: 0.0, lure: 0.0}
eval:
  tasks: 20
  episodes: 5
  steps: null
  agents: [random]
  tuning_tasks: 4
  epsilons: [0.01, 0.1, 0.3]
  temperature: 1.0
  tune_temperature: true
  window: null
  each_step: false
  seed: null
agents:
  random: {kind: random}
