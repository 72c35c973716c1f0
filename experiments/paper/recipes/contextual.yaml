task: {family: contextual_bandit}
eval:
  tasks: 2000
  agents: [lints, linucb]
