task: {family: dark_room}
eval:
  agents: [psrl_true_prior, psrl_refuted]
offline:
  sizes: [1]
  tasks: 5000
