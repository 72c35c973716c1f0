# Algorithm Distillation, on the data and at the size of linear.yaml.
task: {family: linear_bandit}
model: {predicts: collector, positions: true}
eval: {tasks: 4000, agents: []}
