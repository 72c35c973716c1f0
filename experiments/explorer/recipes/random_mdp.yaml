task:
  family: random_mdp
agents:
  beb: {bonus: [1, 2, 3, 3.5, 4, 4.5, 5, 6, 8], tune: false}
  ucrl2: {bonus: [0, 0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.3, 1]}
# Under this prior no pair says anything about another, so the tokens need no attention.
model: {encoding: graph, width: 32, heads: 2, context_layers: 0, query_layers: 0}
finetune:
  mix:
    - {eval.episodes: [10, 100]}
  episodes: 30
  steps: 1200
  tasks: 1024
  round_steps: 12
  batch_size: 512
  trace: 0.95
  entropy: 0.002
  adam_rate: 0.0015
  validate_every: 600
  validation_tasks: 1000
eval:
  episodes: 100
  tasks: 4000
  agents: [beb, ucrl2, mbie_eb, optimistic_psrl, sharpened_psrl, psrl]
