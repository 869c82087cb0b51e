"""How a weighted plurality's risk moves when its labels' chances do."""

from nnsim.arrays import Floats, Ints
from nnsim.jit import kernel
from nnsim.learners.vote_law import Ballots

TIE = 1e-13  # weights add up to 1, and totals this close are equal but for rounding


@kernel
def risk_change(
    ballots: Ballots, weights: Floats, coins: Floats, labels: Ints, tally: Floats, result: Floats
) -> None:
    """Move the labels from the limit's chances to their own, one at a time.

    Each move is averaged exactly, with the other labels as the coins give them. So the result is
    unbiased, and as small as the changes are. `coins` is (rank, query); `labels` and `tally` are
    scratch space.
    """
    classes = len(tally)
    for query in range(len(result)):
        truth, limit = ballots.truth[query], ballots.limit[query]
        for j in range(classes):
            tally[j] = 0.0
        for rank in range(len(weights)):
            label, below = 0, 0.0
            for j in range(classes - 1):
                below += limit[j]
                label += coins[rank, query] >= below
            labels[rank] = label
            tally[label] += weights[rank]
        total = 0.0
        for rank in range(len(weights)):
            tally[labels[rank]] -= weights[rank]
            most = leaders = leaders_truth = 0.0
            for j in range(classes):
                most = max(most, tally[j])
            for j in range(classes):
                leads = tally[j] >= most - TIE
                leaders, leaders_truth = leaders + leads, leaders_truth + leads * truth[j]
            unmoved, label, below = leaders_truth / leaders, 0, 0.0
            for j in range(classes):
                change = ballots.changes[ballots.rows[query, rank], j] - ballots.offset[query, j]
                lead = tally[j] + weights[rank] - most
                if lead >= -TIE:
                    right = truth[j] if lead > TIE else (leaders_truth + truth[j]) / (leaders + 1)
                    total -= change * (right - unmoved)
                below += limit[j] + change
                label += coins[rank, query] >= below
            tally[min(label, classes - 1)] += weights[rank]
        result[query] = total
