import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from nnsim import cost
from nnsim.search import grid, screen, select, threshold
from nnsim.search.heap import sort_heaps
from nnsim.search.points import Points
from nnsim.search.search import Search, narrow

SEARCHES = pytest.mark.parametrize(
    "search", [grid.search, screen.search, select.search], ids=["grid", "screen", "select"]
)
SHAPES = {
    "cube": lambda rng, size: rng.uniform(-1, 1, size),
    "lattice": lambda rng, size: rng.integers(-2, 3, size).astype(float),  # full of exact ties
    "far off": lambda rng, size: 1e7 + rng.normal(size=size),
    "tiny": lambda rng, size: 1e-30 * rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 5,
    "clusters": lambda rng, size: rng.integers(0, 2, size) + 1e-9 * rng.normal(size=size),
    "one point": lambda rng, size: np.ones(size),
}


def nearest(search, queries, points, k, p, cut=0):
    distances, indices = np.full((len(queries), k), np.inf), np.full((len(queries), k), -1)
    for first, block in (0, points[:cut]), (cut, points[cut:]):
        if len(block):
            search(queries, block, first, float(p), distances, indices)
    sort_heaps(distances, indices)
    return distances, indices


@SEARCHES
@given(
    shape=st.sampled_from(list(SHAPES)),
    query_shape=st.sampled_from([None, *SHAPES]),
    d=st.integers(1, 6),
    m=st.integers(1, 700),
    k=st.sampled_from([1, 1, 2, 7, 60]),
    p=st.sampled_from([2, 2, 1, math.inf, 1.5, 3]),
    seed=st.integers(0, 99),
)
def test_the_true_neighbours_and_the_earliest_of_equals(
    search, shape, query_shape, d, m, k, p, seed
):
    rng, k = np.random.default_rng(seed), min(k, m)
    points, queries = SHAPES[shape](rng, (m, d)), SHAPES[query_shape or shape](rng, (45, d))
    distances, indices = nearest(search, queries, points, k, p, cut=int(rng.integers(m)))
    truth = (
        cdist(queries, points, "chebyshev")
        if p == math.inf
        else cdist(queries, points, "minkowski", p=p)
    )
    np.testing.assert_allclose(distances, np.sort(truth)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(np.take_along_axis(truth, indices, 1), distances, rtol=1e-13)
    if p in (1, 2, math.inf) and {shape, query_shape or shape} <= {"lattice", "one point", "cube"}:
        np.testing.assert_array_equal(indices, truth.argsort(kind="stable")[:, :k])


@pytest.mark.parametrize("with_leaves", [False, True])
@given(
    shape=st.sampled_from(list(SHAPES)),
    query_shape=st.sampled_from([None, *SHAPES]),
    d=st.integers(1, 6),
    m=st.integers(1, 1500),
    k=st.sampled_from([1, 2, 7, 60]),
    p=st.sampled_from([2, 2, 1, math.inf, 1.5, 3, 7]),
    seed=st.integers(0, 99),
)
def test_the_same_in_each_of_a_stack_of_sets(with_leaves, shape, query_shape, d, m, k, p, seed):
    rng, k = np.random.default_rng(seed), min(k, m)
    sets, queries = SHAPES[shape](rng, (2, m, d)), SHAPES[query_shape or shape](rng, (2, 20, d))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cost, "sorts_into_leaves", lambda *sizes: with_leaves)
        distances, rows = threshold.in_each_set(queries, sets, k, p)
    for number in 0, 1:
        expected = nearest(select.search, queries[number], sets[number], k, p)
        np.testing.assert_array_equal(distances[number], expected[0])
        np.testing.assert_array_equal(rows[number], number * m + expected[1])


@SEARCHES
@pytest.mark.parametrize("shape", [*SHAPES, "tight and wide", "thin"])
@pytest.mark.parametrize(("d", "k"), [(1, 1), (2, 5), (4, 1)])
def test_enough_points_to_crowd_a_grid(search, shape, d, k):
    rng = np.random.default_rng(d)
    if shape in SHAPES:
        x = SHAPES[shape](rng, (6040, d))
    else:
        scales = rng.choice([1, 1e-6], (6040, 1)) if shape != "thin" else 1e-4 ** np.arange(d)
        x = 0.7 + scales * rng.normal(size=(6040, d))
    _, indices = nearest(search, x[:40], x[40:], k, 1, cut=3000)
    truth = cdist(x[:40], x[40:], "cityblock").argsort(kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, truth)


@SEARCHES
def test_float32_cannot_misorder_close_far_off_points(search):
    points = np.array([[-1e4], [10000.0], [10001.0]])
    distances, indices = nearest(search, np.array([[10000.75]]), points, 1, 2)
    assert (distances[0, 0], indices[0, 0]) == (0.25, 2)


@pytest.mark.parametrize("d", [16, 300])
def test_high_dimensions(d):
    rng = np.random.default_rng(0)
    points, queries = rng.uniform(-1, 1, (3000, d)), rng.uniform(-1, 1, (100, d))
    _, indices = nearest(screen.search, queries, points, 1, 2)
    np.testing.assert_array_equal(indices[:, 0], cdist(queries, points).argmin(axis=1))


def test_a_large_p_does_not_underflow():
    distances, _ = nearest(grid.search, np.zeros((1, 2)), np.array([[3e-9, 1e-9]]), 1, 1000)
    assert distances[0, 0] == pytest.approx(3e-9, rel=1e-9, abs=0)


def test_a_stream_keeps_only_neighbours_and_a_wide_search_serves_a_narrow_one():
    rng = np.random.default_rng(1)
    queries, x = rng.uniform(-1, 1, (20, 3)), rng.uniform(-1, 1, (5000, 3))
    wide, small = Search(queries, 9, 2.0), Search(queries[:7], 2, 2.0)
    for rows in np.split(np.arange(5000), [4, 100, 3000]):  # the first block is short of k
        wide.add(Points(x[rows], rows / 5000))
    small.add(Points(x, np.arange(5000) / 5000))
    assert len(wide.nearest().points.x) <= 20 * 9
    narrowed, expected = narrow(wide.nearest(), 7, 2), small.nearest()
    np.testing.assert_equal(narrowed, expected)
    np.testing.assert_array_equal(
        expected.points.x[expected.rows], x[cdist(queries[:7], x).argsort()[:, :2]]
    )
