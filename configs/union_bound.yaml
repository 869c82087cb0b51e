# Many hypotheses at once: the union bound grows with N, and the real deviation soon stops growing.

experiment: erm
m: {from: 10, to: 10000, points: 7}
c: 0.5
eta: ramp
hypothesis_class: {family: thresholds, size: [1, 10, 100, 1e4, inf]}
epsilon: 0.1
delta: 0.05
