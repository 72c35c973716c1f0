# True gaps would teach it that no goal is ever in a held-out cell. This teacher searches them all.
task:
  family: dark_room
finetune:
  signal: teacher
  teacher: room_search
  teacher_share: 0.5
  each_step: true
  budget: false
  # The search is over by then.
  episodes: 3
  tasks: 140
  steps: 3000
  round_steps: 25
  batch_size: 32
  contexts: 32
  muon_rate: 0.01
  adam_rate: 0.005
  weight_decay: 0.05
  validation_tasks: 50
eval:
  tasks: 1000
  agents: [room_search, psrl_refuted, psrl_each_step, psrl_true_prior]
