# Is the bound tight? No: the gap falls as m^(-1/d) at worst, and comb attains that.
#
# The bound's slope is -1/3 here, the packing bound's and comb's -1/2, and a smooth eta's -1.

d: 2
m: [64, 256, 1024, 4096, 16384, 65536, 262144]
c: 1
eta: [comb, logistic]
replicates: 200

expect:
  - {column: risk, at_most: packing_bound}
  - {table: rates, where: {eta: comb, quantity: gap}, column: slope, near: predicted_slope, tolerance: 0.05}
  - {table: rates, where: {quantity: gap}, column: slope, at_most: bound_slope}
