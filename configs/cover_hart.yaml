# The one-dimensional case that can be solved exactly, checked against its solution.
#
# With eta = (1 + x)/2 the Bayes risk is 1/4, the limit is 1/3, and
#   risk        = 1/3 + (3m + 5) / (2(m + 1)(m + 2)(m + 3))
#   nn_distance = (m + 3) / ((m + 1)(m + 2))

d: 1
m: [1, 2, 5, 10, 30, 100, 300, 1000, 1e4, 1e6, 1e9]
c: 0.5
eta: ramp
replicates: 200

# An estimate passes when its whole 95% interval is allowed. A failed check gives exit status 4.
expect:
  - {where: {m: 2}, column: risk, near: 17/40, tolerance: 0.001}
  - {where: {m: 1000}, column: gap, near: 1.4935e-6, tolerance: 2e-8}
  - {where: {m: 1e9}, column: nn_distance, near: 1e-9, tolerance: 2e-11}
  - {column: bayes_risk, equals: 1/4}
  - {table: rates, where: {quantity: nn_distance}, column: slope, near: -1, tolerance: 0.01}
