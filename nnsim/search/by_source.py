"""Each query's nearest training points within each source, for a rule with a quota for each."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from nnsim.arrays import Floats
from nnsim.search.points import Points
from nnsim.search.search import Nearest, Search, nearest_in_each_set


class SearchBySource:
    """As `Search`. A source with too few points leaves infinite distances."""

    def __init__(
        self, queries: Floats, quotas: Sequence[int], p: float, scales: tuple[float, ...]
    ) -> None:
        self._searches = {
            source: Search(queries, k, p, scales) for source, k in enumerate(quotas) if k
        }
        self._placeholder: Points | None = None

    def add(self, block: Points) -> None:
        self._placeholder = block.take(slice(1))
        for source, search in self._searches.items():
            if len(rows := np.flatnonzero(block.sources == source)):
                search.add(block.take(rows))

    def nearest(self) -> Nearest:
        each = [search.nearest() for search in self._searches.values()]
        return _side_by_side(
            [one if len(one.points.x) else one._replace(points=self._placeholder) for one in each]  # type: ignore[arg-type]
        )


def search_for(
    queries: Floats, k: int, p: float, quotas: Sequence[int] | None, scales: tuple[float, ...]
) -> Search | SearchBySource:
    return SearchBySource(queries, quotas, p, scales) if quotas else Search(queries, k, p, scales)


def by_source_in_each_set(
    queries: Floats, sets: Points, quotas: Sequence[int], p: float
) -> Nearest:
    """As `nearest_in_each_set`, where every set has equally many points of each source."""
    return _side_by_side(
        [
            nearest_in_each_set(queries, sets.take(np.flatnonzero(sets.sources == source)), k, p)
            for source, k in enumerate(quotas)
            if k
        ]
    )


def _side_by_side(each: Sequence[Nearest]) -> Nearest:
    starts = np.cumsum([0, *(len(one.points.x) for one in each)])
    rows = [one.rows.clip(0) + start for one, start in zip(each, starts, strict=False)]
    points = reduce(Points.followed_by, (one.points for one in each))
    return Nearest(points, np.hstack(rows), np.hstack([one.distances for one in each]))
