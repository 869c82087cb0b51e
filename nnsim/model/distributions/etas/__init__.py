"""The built-in eta families. Importing a file registers its families."""

from nnsim.model.distributions.etas import (
    gaussians,
    logistic,
    margin,
    radial,
    ramp,
    step,
    waves,
    worst_cases,
)

__all__ = ["gaussians", "logistic", "margin", "radial", "ramp", "step", "waves", "worst_cases"]
