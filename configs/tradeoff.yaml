# Histograms: more cells approximate better and estimate worse, so the risk is U-shaped in N.

experiment: erm
d: 2
m: [100, 1000, 10000]
c: 2.4
eta: checkerboard
hypothesis_class: {family: histogram, size: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]}
replicates: 200
