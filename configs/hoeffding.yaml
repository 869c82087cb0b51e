# One fixed hypothesis: how often is its training error off by more than epsilon?

experiment: erm
m: {from: 10, to: 1000, points: 9}
c: 0.25
eta: ramp
hypothesis_class: {family: thresholds, size: 1}
epsilon: [0.05, 0.1, 0.2]   # a list of these needs no new draws
replicates: 4000
