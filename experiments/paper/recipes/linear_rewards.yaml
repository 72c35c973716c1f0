# Reward-prediction pretraining, on the data and at the size of linear.yaml.
task: {family: linear_bandit}
model: {predicts: reward}
eval: {tasks: 4000, agents: []}
