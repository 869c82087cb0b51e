"""Random variates inside a kernel, from a stream that is four words of an array.

The skip engine needs a stream per test point, and numba can take numpy's generators only one at
a time. This is SFC64, word for word numpy's, seeded from the replicate's PCG64 stream.
"""

import math

import numpy as np

from nnsim.arrays import Ints
from nnsim.jit import inlined

_1, _3, _11, _24, _40 = np.array([1, 3, 11, 24, 40], np.uint64)


@inlined
def uniform(state: Ints) -> float:
    """In [0, 1)."""
    a, b, c = state[0], state[1], state[2]
    word = a + b + state[3]
    state[3] += _1
    state[0], state[1], state[2] = b ^ (b >> _11), c + (c << _3), ((c << _24) | (c >> _40)) + word
    return float(np.int64(word >> _11)) * 2.0**-53


@inlined
def exponential(state: Ints) -> float:
    return -math.log(1 - uniform(state))


@inlined
def normals(state: Ints) -> tuple[float, float]:
    """Two, by Marsaglia's polar method."""
    while True:
        a, b = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        square = a * a + b * b
        if 0 < square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            return a * factor, b * factor


@inlined
def gamma(state: Ints, shape: float) -> float:
    """For shape ≥ 1, by Marsaglia and Tsang's method."""
    centre = shape - 1 / 3
    while True:
        z = normals(state)[0]
        root = 1 + z / math.sqrt(9 * centre)
        cube = root * root * root
        if root > 0 and -exponential(state) < z * z / 2 + centre * (1 - cube + math.log(cube)):
            return centre * cube
