# A quarter of the built-in river training, which plan.py ablates.
task: {family: river}
data: {tasks: 20000}
train: {steps: 1000}
eval:
  agents: [psrl_true_prior]
