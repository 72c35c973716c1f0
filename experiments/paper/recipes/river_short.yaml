# A shortened river training, which plan.py ablates.
task: {family: river}
data: {tasks: 20000}
model: {width: 48, heads: 4, query_layers: 2}
train: {steps: 1500, validate_every: 1000}
eval:
  agents: [psrl_true_prior]
