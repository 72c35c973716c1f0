task:
  family: digits
agents:
  lints: {scale: [0.03, 0.1, 0.2, 0.4]}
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
