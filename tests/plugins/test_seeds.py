"""The randomness inside a plug-in estimator comes from the seed, and differs between its parts."""

from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier

import nnsim
from tests.helpers import results

SMALL = {"d": 5, "m": 100, "eta": "gaussians", "test_points": 300}


def test_the_members_of_an_ensemble_differ():
    trees = [(str(number), ExtraTreeClassifier()) for number in range(15)]
    nnsim.classifier("forest")(lambda: VotingClassifier(trees))
    (row,) = results(**SMALL, rule="forest", replicates=30).summary.itertuples()
    assert abs(row.risk - 0.210) < 4.5 * (row.risk_se + 0.003) < 0.298 - 0.210


def test_a_splitter_that_shuffles_gives_the_same_folds_again():
    @nnsim.classifier("searched")
    def searched():
        grid = {"n_neighbors": [1, 3, 5, 7]}
        return GridSearchCV(KNeighborsClassifier(), grid, cv=KFold(2, shuffle=True))

    first, second = (results(**SMALL, rule="searched", replicates=6).replicates for _ in "12")
    assert first.equals(second)
