task:
  family: parallel_chains
data:
  tasks: 200
  collectors: {seed_sampling: 1}
eval:
  agents: [seed_sampling, concurrent_psrl, concurrent_ucrl, thompson_resampling]
