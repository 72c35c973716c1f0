# Every method gets these rollouts and steps, and the default rates. plan.py varies the rest.
task:
  family: bernoulli_bandit
finetune:
  steps: 1000
