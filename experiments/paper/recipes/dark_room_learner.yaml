# No oracle: a Q-learner's episodes are the contexts, and its final policy the labels.
task: {family: dark_room}
agents:
  q_learning: {epsilon: 0.02, optimism: 0.02, rate: 1, discount: 0.9}
data:
  tasks: 8000
  collectors: [q_learning]
  labels: learner
  episodes: 20
  stride: 4
model: {window: 1}
eval: {tasks: 200, agents: []}
offline: {sizes: [1], agents: []}
