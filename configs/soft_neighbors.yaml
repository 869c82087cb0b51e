# The kernel rule, a soft vote: 1-NN at a tiny bandwidth, the overall majority at a huge one.

d: 2
m: {from: 10, to: 1000, points: 5}
c: 1.5
eta: checkerboard
rule:
  - knn
  - family: kernel
    bandwidth: [1e-6, 0.1, 0.3, 100, {power: -1/6, scale: 0.6}]   # the last one shrinks with m
replicates: 50
test_points: 1000
