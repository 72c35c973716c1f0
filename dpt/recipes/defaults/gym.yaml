# For an environment that is large or shows no table. It may be slow to step, so runs are few.
agents:
  q_learning:
    discount: {low: 0.8, high: 0.99, scale: logit, most: 0.9999, mix: [0.95]}
    epsilon: {mix: [0.05, 0.2]}
    optimism: [0, 1]
    rate: {mix: [0.2, 0.5]}
data:
  tasks: 200
  # A learner's labels are better after a longer run.
  stride: 4
  collectors: {q_learning: 1}
model: {encoding: transitions, width: 32, context_layers: 0, query_layers: 1, xi: false}
train:
  steps: 400
  batch_size: 4
  contexts: 32
  validation_tasks: 4
eval:
  episodes: 20
  tasks: 40
  tuning_tasks: 20
  agents: [q_learning, random]
