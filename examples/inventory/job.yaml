name: shop
env:
  entry_point: shop:Shop
  kwargs: {years: [2025]}
  info_metrics: [{key: lost_sales, reduce: sum}]
total_steps: 300_000
seed: 0
