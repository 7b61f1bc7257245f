# A2C, with settings that were tuned on this environment.
algorithm:
  name: a2c
  learning_rate: {start: 2e-3, end: 1e-4}
  gamma: 0.998
  rollout_steps: 32
  gae_lambda: 0.95
  entropy_coef: {start: 0.01, end: 0}
  normalize_advantage: true
  critic_batch_size: 64
  optimizer: adam
env: LunarLander-v3
network: {activation: relu}
total_steps: 500_000
