# Histograms: more cells approximate better and estimate worse, so the risk is U-shaped in N.

experiment: erm
d: 2
m: [100, 300, 1000, 3000, 10000]
eta: {family: step, noise: 0.15, active: 2}   # a diagonal boundary, which no cell follows
hypothesis_class: {family: histogram, size: [1, 2, 4, 8, 16, 32, 64]}
replicates: 200
