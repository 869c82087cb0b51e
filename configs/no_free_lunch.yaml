# No rule escapes the curse: on a lattice of 3^d points with random labels, all need m near 3^d.

d: [2, 4, 6, 8]
m: {from: 3, to: 30000, points: 9}
c: 1
eta: lattice
k: [1, 3]
target_gap: 0.1
replicates: 200
test_points: 300

expect:
  - {where: {k: 1}, column: risk, near: lower_bound, tolerance: 0.05}   # 1-NN meets the bound
  - {where: {k: 3, d: 4, m: [95, 300]}, column: risk, at_least: lower_bound}
  - {table: sample_size, where: {k: 1, d: 8}, column: m_needed, at_least: 6561}
