# 1-NN's training error is 0 at every m, and says nothing about its true risk.

d: 2
m: {from: 10, to: 10000, points: 7}
c: 0.5
eta: ramp
k: [1, 9]
train_error: true
