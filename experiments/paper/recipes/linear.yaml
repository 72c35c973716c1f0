task: {family: linear_bandit}
eval:
  tasks: 4000
  agents: [lints, linucb, thompson_paper]
offline:
  tasks: 4000
