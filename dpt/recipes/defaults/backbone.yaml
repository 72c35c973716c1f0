# Over a family's own recipe, once model.backbone is set. The size is the DPT paper's.
model: {width: 32, heads: 1, layers: 4}
train:
  steps: 3000
  muon_rate: 0.02
  adam_rate: 0.005
  validate_every: 3000
  validation_tasks: 50
