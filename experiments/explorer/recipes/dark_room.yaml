# The teacher searches every cell. Rewards or gaps would teach it to skip the held-out ones.
task:
  family: dark_room
finetune:
  signal: teacher
  teacher: room_search
  teacher_share: 0.5
  each_step: true
  budget: false
  episodes: 3
  tasks: 140
  steps: 3000
  round_steps: 25
  batch_size: 32
  contexts: 32
  muon_rate: 0.01
  adam_rate: 0.005
  weight_decay: 0.05
  validate_every: 10000
  validation_tasks: 50
eval:
  tasks: 1000
  agents: [room_search, psrl_refuted, psrl_each_step, psrl_true_prior]
