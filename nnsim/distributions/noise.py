"""Label noise: a training label is replaced, at random, by one of the others."""

from dataclasses import dataclass

from nnsim.arrays import Floats, Labels
from nnsim.distributions.eta import Eta
from nnsim.distributions.source import Points, Source


def signal_kept(noise: float, classes: int) -> float:
    """The share of a change in a class's chance that the noise lets through."""
    return 1 - noise * classes / (classes - 1)


def with_noise(chances: Floats, noise: float, classes: int) -> Floats:
    return chances * signal_kept(noise, classes) + noise / (classes - 1) if noise else chances


@dataclass(frozen=True, kw_only=True)
class Mislabelled(Source):
    eta: Eta
    noise: float

    @property
    def class_count(self) -> int:
        return self.eta.class_count

    def labels(self, points: Points) -> Labels:
        return points.labels(with_noise(self.eta(points.x), self.noise, self.class_count))
