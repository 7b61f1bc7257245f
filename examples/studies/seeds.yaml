# rlyard study examples/studies/seeds.yaml
name: cartpole, five seeds
job:
  algorithm: a2c
  env: CartPole-v1
  total_steps: 50_000
seeds: 5
