# The curse of dimensionality, up to training sets of 10^18 points.
#
# At d = 10 the bound first drops below 1 near m = 1.3e12. Past m = 100,000 the skip engine takes
# over, and finds the exact neighbours without drawing the training set.

d: [1, 2, 4, 8, 10, 16]
m: {from: 10, to: 1e18, points: 18}
c: 0.5
eta: ramp
replicates: 30
