# The shipped river checkpoints: larger than the built-in recipe's, and trained for longer.
task: {family: river}
data: {tasks: 50000}
model: {width: 48, heads: 4, context_layers: 2, query_layers: 2}
train: {steps: 4000, batch_size: 128, validate_every: 1000}
