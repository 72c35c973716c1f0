task:
  family: digits
agents:
  lints: {tune: true}
data:
  tasks: 100
  collectors: {linucb: 1}
eval:
  tasks: 30
  # These are other shuffles of the same images.
  tuning_tasks: 10
  agents: [linucb, lints, random]
offline:
  sizes: [10, 100, 1000]
  tasks: 100
