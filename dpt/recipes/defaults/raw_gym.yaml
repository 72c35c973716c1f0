# For vectors or images that are not sorted into cells. Each task trains a network, so runs are few.
agents:
  dqn: {batch_size: 64, period: 2, target_period: 50}
data:
  tasks: 20
  # A learner's labels are better after a longer run.
  stride: 4
  collectors: {dqn: 1}
model: {encoding: transitions, width: 32, context_layers: 0, query_layers: 1, xi: false}
train:
  steps: 400
  batch_size: 4
  contexts: 32
  validation_tasks: 4
eval:
  episodes: 50
  tasks: 10
  tuning_tasks: 10
  agents: [dqn, random]
