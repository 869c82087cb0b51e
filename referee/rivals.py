"""scikit-learn's estimators and transformers, called directly."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from referee.populations import Training

Config = dict[str, Any]


@cache
def _by_name() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators())


def _new(given: Config) -> Any:
    return _by_name()[given["sklearn"]](
        **{k: v for k, v in given.items() if k not in ("sklearn", "family")}
    )


def transformed(
    config: Config, queries: np.ndarray, training: Training, targets: np.ndarray
) -> tuple[np.ndarray, Training]:
    """As the rule sees them."""
    if not (transform := config.get("transform")):
        return queries, training
    if "scale" in transform:
        (scales,) = transform["scale"]
        return queries * scales, training._replace(x=training.x * scales)
    fitted = _new(transform).fit(training.x, targets)
    return fitted.transform(queries), training._replace(x=fitted.transform(training.x))


def predictions(
    rule: Config, queries: np.ndarray, x: np.ndarray, y: np.ndarray, classes: int | None
) -> np.ndarray:
    """The classes' probabilities, or with no classes the fit."""
    if classes and len(set(y)) == 1:
        return np.eye(classes)[np.full(len(queries), y[0])]
    with warnings.catch_warnings(action="ignore"):
        model = _new(rule).fit(x, y)
    if not classes:
        return model.predict(queries)
    shares = np.zeros((len(queries), classes))
    shares[:, model.classes_] = model.predict_proba(queries)
    return shares
