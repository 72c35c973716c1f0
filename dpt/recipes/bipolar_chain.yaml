task:
  family: bipolar_chain
data:
  tasks: 200
  collectors: {seed_sampling: 1}
eval:
  agents: [seed_sampling, concurrent_psrl, concurrent_ucrl, thompson_resampling]
