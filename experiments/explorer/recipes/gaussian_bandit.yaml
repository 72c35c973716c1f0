# A tally, which fine-tunes many times faster than the paper's encoding.
task:
  family: gaussian_bandit
data:
  contexts: 16
model:
  encoding: tally
  width: 32
  heads: 4
  context_layers: 2
  query_layers: 1
train:
  steps: 2000
  batch_size: 256
  contexts: 1
  validate_every: 2000
finetune:
  signal: teacher
  teacher: gittins
  teacher_share: 0.75
  steps: 4000
  round_steps: 50
  muon_rate: 0.01
  adam_rate: 0.005
  validate_every: 4000
  validation_tasks: 1000
eval:
  tasks: 4000
  agents: [gittins, thompson, sharpened_thompson, ucb_tuned]
