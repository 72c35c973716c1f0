task:
  family: montezuma
agents:
  # Mnih et al.'s network and schedule, with Adam, and a tenth of their replay.
  dqn: &atari
    width: 512
    depth: 1
    frames: 4
    clip_rewards: true
    rate: 0.0001
    batch_size: 32
    replay: 100000
    warmup: 5000
    period: 4
    target_period: 2000
    epsilon: 0.01
    anneal: 250000
  count_dqn: *atari
  pseudo_count_dqn: *atari
  prediction_gain_dqn: *atari
  simhash_dqn: *atari
  bootstrapped_dqn: *atari
  bayesian_dqn: *atari
data:
  tasks: 4
  episodes: 1
  collectors: {random: 1}
learn:
  agent: pseudo_count_dqn
eval:
  tasks: 2
  tuning_tasks: 2
  agents: [random]
