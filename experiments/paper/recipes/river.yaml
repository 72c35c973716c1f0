# A larger river model, under the built-in shifts.
task: {family: river}
data: {tasks: 50000}
model: {width: 48, heads: 4, query_layers: 2}
train: {steps: 4000, validate_every: 1000}
eval:
  agents: [psrl_true_prior, psrl, mbie_eb]
