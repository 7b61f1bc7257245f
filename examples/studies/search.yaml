# rlyard study examples/studies/search.yaml -o best.yaml
name: cartpole search
job:
  # A poor setting on purpose: the rate is far too low, and the horizon too short.
  algorithm: {name: a2c, learning_rate: 1e-6, gamma: 0.5}
  env: CartPole-v1
  total_steps: 40_000
search:
  algorithm.learning_rate: {low: 1e-6, high: 1e-1, log: true}
  algorithm.gamma: [0.5, 0.9, 0.99]
seeds: 2
trials: 12
sampler: {name: tpe, startup_trials: 6}
confirmation_seeds: 10
