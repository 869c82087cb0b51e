# 1-NN's expected risk beside the Bayes risk and the bound, as d and m grow.
#
# Every combination of d, m, c and eta is one cell. `nnsim list` shows the other families.

d: [1, 2, 4, 8]                     # dimension: X is uniform on [-1, 1]^d
m: {from: 10, to: 1e5, points: 9}   # training-set sizes, evenly spaced on a log scale
c: 0.5                              # eta changes by at most c per unit of distance
eta:                                # P(Y = 1 | X = x)
  - ramp
  - {family: sine, amplitude: 0.25}

replicates: 100                     # training sets per cell
test_points: 2000                   # per training set
seed: 0                             # the same seed gives the same bytes
