# K classes: 1-NN's limit stays between the Bayes risk and Cover and Hart's bound as K grows.

d: 2
m: [30, 300, 3000, 1e9, 1e18]
c: 2
eta: {family: softmax, classes: [3, 4, 6, 10]}
replicates: 30
test_points: 1000

expect:
  - {column: asymptotic_risk, at_least: bayes_risk, at_most: cover_hart_bound}
  - {where: {m: 1e18}, column: risk, at_most: cover_hart_bound}
