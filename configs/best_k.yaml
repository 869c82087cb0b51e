# Which k wins? The best k grows with m, and soon leaves 1-NN far behind.

d: [2, 6]
m: [100, 300, 1000, 3000]
c: 1.5
eta: checkerboard
k: [1, 3, 7, 15, 31, 63]
test_points: 300
replicates: 30

baseline: {k: 1}   # contrasts.csv: each cell against the one with k = 1
best_over: [k]     # best.csv: the winner among cells that differ only in k

expect:
  - {table: contrasts, where: {m: 3000}, column: excess_ratio, at_most: 1}
  - {table: best, where: {m: 3000, k: 1}, column: could_be_best, equals: false}
