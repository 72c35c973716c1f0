# The shipped gaussian_bandit checkpoints: trained for longer than the built-in recipe's.
task: {family: gaussian_bandit}
data: {tasks: 20000}
train: {steps: 3000, batch_size: 16, contexts: 64, validate_every: 1500}
