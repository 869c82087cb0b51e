"""The numba kernels that average labels out."""

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.jit import inlined, kernel
from nnsim.model.distributions.classes import TIE
from nnsim.model.rules.limits import ones_to_beat

LABEL_SETS = 32  # a power of 2
# Each row lists the strata twice over, in steps of an odd number.
_STRATA = np.outer(np.arange(1, LABEL_SETS, 2), np.arange(2 * LABEL_SETS)) % float(LABEL_SETS)
_TILE = 64  # queries that go through the recurrence side by side, for the vectoriser


def majority_change(eta: Floats, changes: Floats, factors: tuple[float, ...] = ()) -> Floats:
    """P(the vote is 1) with chances eta + changes, less that with eta alone."""
    most, tie = ones_to_beat(changes.shape[1], factors or (1.0, 1.0))
    result, scratch = np.empty(eta.shape), np.empty((2, most + 1, _TILE))
    eta, changes = np.ascontiguousarray(eta), np.ascontiguousarray(changes)
    _majority_change(eta, changes, float(tie), result, scratch)
    return result


@kernel
def _majority_change(
    etas: Floats, changes: Floats, tie: float, result: Floats, scratch: Floats
) -> None:
    """Carries the difference itself, since the two chances may agree in all their digits.

    binomial[s] is P(s ones so far) with eta alone, and difference[s] what the changes add to it.
    """
    sets, k, n = changes.shape
    binomial, difference = scratch[0], scratch[1]
    most = len(binomial) - 1  # ones that do not win outright
    for number in range(sets):
        for top in range(0, n, _TILE):
            used = min(_TILE, n - top)
            eta, won = etas[number, top : top + used], result[number, top : top + used]
            for i in range(used):
                won[i] = 0.0
            for s in range(most + 1):
                for i in range(used):
                    binomial[s, i], difference[s, i] = s == 0, 0.0
            for j in range(k):
                change = changes[number, j, top : top + used]
                for i in range(used):
                    won[i] += (
                        difference[most, i] * (eta[i] + change[i]) + binomial[most, i] * change[i]
                    )
                for s in range(min(j + 1, most), 0, -1):
                    own, own_below = binomial[s], binomial[s - 1]
                    extra, extra_below = difference[s], difference[s - 1]
                    for i in range(used):
                        rise = own_below[i] - own[i]
                        extra[i] += (extra_below[i] - extra[i]) * (
                            eta[i] + change[i]
                        ) + rise * change[i]
                        own[i] += rise * eta[i]
                for i in range(used):
                    difference[0, i] -= (
                        difference[0, i] * (eta[i] + change[i]) + binomial[0, i] * change[i]
                    )
                    binomial[0, i] *= 1 - eta[i]
            if tie:
                for i in range(used):
                    won[i] += difference[most, i] * tie


@inlined
def _leaders(tally: Floats, truth: Floats) -> tuple[float, float, float]:
    """The highest total, how many classes have it, and the sum of their gains."""
    most, count, summed = tally[0], 0.0, 0.0
    for j in range(1, len(tally)):
        most = max(most, tally[j])
    for j in range(len(tally)):
        leads = tally[j] >= most - TIE
        count, summed = count + leads, summed + leads * truth[j]
    return most, count, summed


@kernel
def telescoping_sum(
    truths: Floats,
    limits: Floats,
    changes: Floats,
    weights: Floats,
    factors: Floats,
    uniforms: Floats,
    labels: Ints,
    tally: Floats,
    result: Floats,
) -> None:
    """Risk less limit, as a telescoping sum over the neighbours.

    Term i changes only neighbour i's label probabilities, from `limits` to that plus its change.
    It is averaged exactly over that label, and the other labels are drawn. `changes` is
    (rank, query, class) and `uniforms` (rank, query); `labels` and `tally` are scratch space.
    `truths` has each answer's gain, and `factors` multiply each class's weight.
    """
    classes = len(tally)
    for query in range(len(result)):
        truth, limit = truths[query], limits[query]
        for j in range(classes):
            tally[j] = 0.0
        for rank in range(len(weights)):
            label, below = 0, 0.0
            for j in range(classes - 1):
                below += limit[j]
                label += uniforms[rank, query] >= below
            labels[rank] = label
            tally[label] += weights[rank] * factors[label]
        total = 0.0
        for rank in range(len(weights)):
            tally[labels[rank]] -= weights[rank] * factors[labels[rank]]
            most, leaders, leaders_truth = _leaders(tally, truth)
            unmoved, label, below = leaders_truth / leaders, 0, 0.0
            for j in range(classes):
                change, own = changes[rank, query, j], tally[j]
                weight = weights[rank] * factors[j]
                lead = own + weight - most
                if weight > TIE and lead >= -TIE:
                    right = truth[j] if lead > TIE else (leaders_truth + truth[j]) / (leaders + 1)
                    total -= change * (right - unmoved)
                elif own >= most - TIE:  # a negative weight may cost a leader its place
                    tally[j] += weight
                    _, count, summed = _leaders(tally, truth)
                    total -= change * (summed / count - unmoved)
                    tally[j] = own
                below += limit[j] + change
                label += uniforms[rank, query] >= below
            label = min(label, classes - 1)
            tally[label] += weights[rank] * factors[label]
        result[query] = total


@kernel
def stratified_totals(
    cumulative: Floats, rows: Ints, weights: Floats, uniforms: Floats, totals: Floats
) -> None:
    """Add the weight of each class and all before it, under each of `LABEL_SETS` sets of labels.

    Within a set the labels are independent. Across the sets, each neighbour's uniform numbers fall
    one in each stratum, in a random order. `cumulative` is (point, class), `totals` is
    (class, query, set), and the others are (query, rank).
    """
    for query in range(len(rows)):
        for rank in range(rows.shape[1]):
            # The leading digits of one uniform number choose the order, and the others the place.
            scaled = uniforms[query, rank] * (len(_STRATA) * LABEL_SETS)
            digits, weight = int(scaled), weights[query, rank]
            strata = _STRATA[digits // LABEL_SETS, digits % LABEL_SETS :]
            for j in range(cumulative.shape[1]):
                limit = cumulative[rows[query, rank], j] * LABEL_SETS - (scaled - digits)
                own = totals[j, query]
                for number in range(len(own)):
                    own[number] += weight if strata[number] < limit else 0.0
