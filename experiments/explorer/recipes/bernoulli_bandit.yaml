# One model for 2 to 50 arms and 10 to 1,000 pulls.
task:
  family: bernoulli_bandit
finetune:
  signal: teacher
  teacher: gittins
  teacher_share: 0.75
  mix:
    - {task.arms: [2, 3, 5, 10, 20, 50], eval.episodes: [10, 30, 60, 100, 250, 500, 1000]}
  steps: 6000
  round_steps: 30
  muon_rate: 0.01
  adam_rate: 0.005
  validation_tasks: 1000
eval:
  agents: [gittins, thompson, sharpened_thompson, ucb_tuned]
