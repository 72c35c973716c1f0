task: {family: deep_sea, horizon: 14}
agents:
  recomputed: {kind: count_dqn, bonus: [0.03, 0.1, 0.3]}
  stored: {kind: count_dqn, bonus: [0.03, 0.1, 0.3], stale: true}
eval:
  episodes: 600
  tasks: 20
  tuning_tasks: 5
  agents: [recomputed, stored]
