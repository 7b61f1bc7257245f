# A2C, with settings that were tuned on this environment.
algorithm:
  name: a2c
  learning_rate: {start: 4e-4, end: 0}
  critic_learning_rate: {start: 2e-3, end: 1e-4}
  gae_lambda: 0.92
  rollout_steps: 16
  initial_log_std: -0.8
env:
  id: HalfCheetah-v5
  # A cheetah that falls on its back stays there. In long episodes it learns to run that way.
  max_training_episode_steps: 60
network: {hidden: [128, 128]}
total_steps: 1_000_000
