# Two Gaussian classes in 8 dimensions: Fukunaga's I-I and I-4I problems.
#
# Their Bayes risks are nearly equal (0.100 and 0.090), yet neighbours find the second far harder.

d: 8
m: {from: 30, to: 30000, points: 7}
eta:
  - {family: gaussians, shift: 2.56}           # the means differ
  - {family: gaussians, shift: 0, scale: 2}    # the spreads differ
k: [1, 5]
replicates: 50
