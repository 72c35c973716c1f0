task:
  family: bus_map
# DREAM reads no data, and only the model's width. The rest is for --model.kind=dpt.
data:
  tasks: 50000
  contexts: 4
  collectors: {psrl_refuted: 2, psrl_each_step: 2, random: 1}
model:
  kind: dream
  width: 64
  encoding: transitions
  context_layers: 0
  reads_rewards: true
train:
  steps: 5000
  batch_size: 64
  muon_rate: 0.01
  adam_rate: 0.002
  save_every: 1000
eval:
  tasks: 2000
  agents: [psrl_true_prior, psrl_each_step, psrl_refuted, random]
offline:
  sizes: [0, 1]
