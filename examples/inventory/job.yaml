name: shop
algorithm: {name: a2c, gamma: 0.9, gae_lambda: 0.8, entropy_coef: {start: 0.02, end: 0}}
env:
  entry_point: shop:Shop
  info_metrics:
    - {key: lost_sales, reduce: sum}
    - {key: sold_out, reduce: mean}
total_steps: 200_000
seed: 0
