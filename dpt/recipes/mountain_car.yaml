task:
  family: mountain_car
agents:
  dqn: {period: 4}
  simhash_dqn: {period: 4, bonus: 3}
  pseudo_count_dqn: {period: 4, bonus: 3}
data:
  tasks: 10
  collectors: {simhash_dqn: 1}
eval:
  episodes: 100
  tasks: 5
  tuning_tasks: 5
  agents: [simhash_dqn, pseudo_count_dqn, dqn]
