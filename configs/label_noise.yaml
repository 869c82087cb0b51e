# Wrong training labels cost 1-NN for ever. A k that grows with m outvotes them.

d: 2
m: {from: 30, to: 10000, points: 6}
c: 2
eta: logistic
k: [1, {power: 0.6}]
label_noise: [0, 0.1, 0.3]
test_points: 500
replicates: 50

expect:
  - {where: {m: 10000, k: 1, label_noise: 0.3}, column: excess_risk, at_least: 0.25}
  - {where: {m: 10000, k_power: 0.6}, column: excess_risk, at_most: 0.01}
