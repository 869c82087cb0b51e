# Points on a plane inside 8 dimensions learn at the plane's rate, until m resolves their jitter.

d: 8
c: 0.4
eta: ramp
grids:
  - {marginal: {family: flat, dim: [1, 2, 4]}, m: {from: 100, to: 1e6, points: 5}}
  - {marginal: sphere, m: {from: 10, to: 300, points: 5}}
  - {marginal: {family: flat, dim: 2, jitter: 0.2}, m: {from: 10, to: 10000, points: 7}}
replicates: 400
test_points: 500

expect:
  - table: rates
    where: {marginal_jitter: 0, quantity: gap}
    column: slope
    near: predicted_slope   # -2/dim
    tolerance: 0.1
  - {table: rates, where: {marginal_jitter: 0.2, quantity: gap}, column: slope, near: -0.3, tolerance: 0.1}
