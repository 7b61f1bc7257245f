policies:
  new: {policy: shop}
  rule: {entry_point: "shop:rule"}
scenarios:
  2025: {kwargs: {years: [2025]}}
  2026: {kwargs: {years: [2026]}}
