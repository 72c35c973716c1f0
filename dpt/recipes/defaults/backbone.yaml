# Over a family's own recipe, once model.backbone is set. The size is the DPT paper's.
model: {width: 32, heads: 1, layers: 4}
train:
  steps: 1500
  # Every step of a history is a query, so a batch needs few of them.
  batch_size: 8
  muon_rate: 0.02
  adam_rate: 0.005
  validate_every: 1500
  validation_tasks: 50
