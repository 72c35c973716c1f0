# A shortened river training, which plan.py ablates.
task: {family: river}
data: {tasks: 20000}
train: {steps: 1500}
eval:
  agents: [psrl_true_prior]
