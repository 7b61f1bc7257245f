# A2C, with settings that were tuned on this environment. It needs `pip install mpe2`.
algorithm:
  name: a2c
  learning_rate: {start: 1e-3, end: 1e-4}
  gamma: 0.9
  gae_lambda: 0.9
  normalize_advantage: true
  optimizer: adam
env: mpe2.simple_spread_v4:parallel_env
network: {activation: relu}
total_steps: 500_000
