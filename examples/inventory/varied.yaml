name: shop, varied years
env:
  entry_point: shop:Shop
  kwargs: {years: [2020, 2021, 2022, 2023, 2025]}
  info_metrics: [{key: lost_sales, reduce: sum}]
evaluation: {kwargs: {years: [2024]}}
total_steps: 400_000
seed: 0
