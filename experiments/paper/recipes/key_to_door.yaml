task: {family: key_to_door}
eval:
  agents: [psrl_true_prior, psrl_each_step, psrl_refuted]
