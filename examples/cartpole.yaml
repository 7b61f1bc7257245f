# Balance a pole. The best possible return is 500.
name: cartpole
algorithm: a2c
env: CartPole-v1
total_steps: 100_000
