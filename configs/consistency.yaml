# More neighbours: a fixed k levels off above the Bayes risk, and k = √m goes on towards it.

d: 2
m: {from: 30, to: 30000, points: 7}
c: 0.5
eta: ramp
k: [1, 3, 15, {power: 1/2}]   # {power, scale} is floor(scale · m^power)
