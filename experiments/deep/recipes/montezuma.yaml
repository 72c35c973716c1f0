# 100,000 frames. The published runs have 100 million or more: 25,000,000 steps.
task: {family: montezuma}
agents:
  dqn: {warmup: 2000, anneal: 12500, target_period: 500}
  pseudo_count_dqn: {warmup: 2000, anneal: 12500, target_period: 500, levels: 8, bonus: 0.05}
learn: {steps: 25000, save_every: 5000}
