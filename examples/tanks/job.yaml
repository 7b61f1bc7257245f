# rlyard run examples/tanks/job.yaml --code examples/tanks
# It needs the fmu extra, and a C compiler: this FMU is unzipped, and has sources but no binary.
name: tanks
algorithm: ppo
env:
  fmu:
    path: tanks.fmu
    inputs: [pump]
    outputs: [upper.level, lower.level, setpoint]
    step: 5
    reward: goal:reward
    start:
      upper.level: [0, 0.5]
      lower.level: [0, 0.5]
      setpoint: [0.2, 0.7]
  max_episode_steps: 60
  info_metrics: [spilled]
total_steps: 100_000
seed: 0
