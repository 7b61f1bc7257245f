# Swing a pendulum up, and stop as soon as the policy is good enough.
name: pendulum
labels: {team: control}
algorithm:
  name: sac
  learning_rate: {start: 1e-3, end: 3e-4}
  n_step: 3
env: Pendulum-v1
network: {hidden: [64, 64], activation: relu}
total_steps: 20_000
seed: 0
stop: {eval_return: -200, seconds: 600}
evaluation: {every_steps: 1000, episodes: 10}
