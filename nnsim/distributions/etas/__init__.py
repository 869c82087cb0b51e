"""The built-in eta families, one to a file. Importing a file registers its family."""

from nnsim.distributions.etas import (
    checkerboard,
    comb,
    constant,
    gaussians,
    lattice,
    logistic,
    margin,
    radial,
    ramp,
    sine,
    softmax,
    step,
)

__all__ = [
    "checkerboard",
    "comb",
    "constant",
    "gaussians",
    "lattice",
    "logistic",
    "margin",
    "radial",
    "ramp",
    "sine",
    "softmax",
    "step",
]
