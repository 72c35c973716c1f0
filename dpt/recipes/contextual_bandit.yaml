task:
  family: contextual_bandit
data:
  tasks: 4000
  collectors: {lints: 1}
eval:
  agents: [lints, linucb, random]
