# A graph, which plays about ten times as fast as the built-in tally.
task:
  family: river
data:
  tasks: 10000
model: {encoding: graph, width: 32, heads: 2, context_layers: 1, query_layers: 0}
train:
  steps: 1000
  validate_every: 1000
  batch_size: 256
finetune:
  steps: 4000
  tasks: 512
  round_steps: 12
  batch_size: 512
  trace: 0.7
  validate_every: 500
  validation_tasks: 1000
eval:
  tasks: 2000
  agents: [greedy_true_prior, sharpened_psrl, psrl_true_prior, mbie_eb, psrl]
