# Does the distance matter? It changes how fast the risk falls, and not where it ends.

d: [2, 8]
m: {from: 10, to: 10000, points: 7}
c: 1
eta: checkerboard
metric: [euclidean, manhattan, chebyshev, {family: minkowski, p: 3}]
replicates: 50
