# Optimal weights against plain k-NN, each at its best k. In the limit the ratio of their excess
# risks is 0.92 at d = 4 (Samworth, 2012), and the weighted rule wants a k 1.6 times as large.

d: 4
m: 4000
eta: {family: gaussians, shift: 2, scale: 2}
grids:
  - {rule: knn, k: [11, 15, 19, 25]}
  - {rule: optimal_weights, k: [19, 25, 31, 39]}

best_over: [k]
baseline: {rule: knn, k: 15}

expect:
  - {table: contrasts, where: {rule: optimal_weights, k: 25}, column: excess_ratio, near: 0.92, tolerance: 0.06}
  - {table: contrasts, where: {rule: knn}, column: excess_ratio, at_least: 0.96}
