task: {family: dark_room_permuted}
eval:
  tasks: 400
  agents: [psrl_true_prior]
offline:
  sizes: [1]
