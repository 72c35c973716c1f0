task:
  family: four_codes
data:
  tasks: 300000
  collectors: {psrl_true_prior: 1, random: 1}
  contexts: 8
model:
  width: 32
  context_layers: 1
  query_layers: 2
train:
  steps: 4000
  batch_size: 512
eval:
  agents: [psrl_true_prior, greedy_true_prior, psrl, mbie_eb, ucrl2, random]
