# The built-in river model, under the built-in shifts.
task: {family: river}
eval:
  agents: [psrl_true_prior, psrl, mbie_eb]
