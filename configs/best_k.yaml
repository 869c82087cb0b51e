# Which k wins? The best k grows with m, and soon leaves 1-NN far behind.

d: [2, 6]
m: {from: 100, to: 10000, points: 5}
c: 1.5
eta: checkerboard
k: [1, 3, 7, 15, 31, 63, 127]
test_points: 500
replicates: 50

baseline: {k: 1}   # contrasts.csv: each cell against the one with k = 1
best_over: [k]     # best.csv: the winner among cells that differ only in k

expect:
  - {table: contrasts, where: {m: 1e4}, column: excess_ratio, at_most: 1}
  - {table: best, where: {m: 1e4, k: 1}, column: could_be_best, equals: false}
