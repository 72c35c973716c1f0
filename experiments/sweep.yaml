# dpt generate river --out runs/river-data
# wandb sweep experiments/sweep.yaml, and then the `wandb agent` command that it prints.
# Each trial trains into a folder of its own under --out, and sees no test task.
program: dpt
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - train
  - river
  - --data=runs/river-data
  - --out=runs/river-sweep
  - ${args}
method: random
run_cap: 20
metric: {name: validation/regret, goal: minimize}
parameters:
  train.muon_rate: {distribution: log_uniform_values, min: 0.003, max: 0.05}
  train.weight_decay: {values: [0, 1.0e-05, 0.05]}
  model.width: {values: [32, 48, 64]}
  model.xi: {values: [true, false]}
