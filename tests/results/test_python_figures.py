"""Figures and tables as a user of matplotlib or a notebook expects them."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import nnsim
from nnsim.experiment.schema import Figure
from nnsim.results.figures.layout import Layout
from nnsim.results.figures.titles import point_of
from nnsim.risk.declaration import DECLARATION
from tests.helpers import ROOT, SMALL


@pytest.fixture(scope="module")
def found():
    return nnsim.run(SMALL, k=[1, 5], rule=["knn", "distance_weighted"], engine="draw", jobs=1)


def legend(figure):
    return [text.get_text().strip() for text in figure.legends[0].texts]


def test_it_belongs_to_pyplot_and_follows_the_callers_settings(found):
    settings = {"font.size": 17, "axes.spines.top": True, "figure.figsize": (9, 5)}
    settings["axes.prop_cycle"] = matplotlib.rcsetup.cycler(color=["red", "green", "blue", "k"])
    with matplotlib.rc_context(settings):
        figure = found.plot()
        pyplot.savefig("current.png")
    assert figure is pyplot.gcf()
    assert pyplot.imread("current.png").std() > 0.05
    assert figure.axes[0].xaxis.label.get_size() == 17
    assert figure.axes[0].lines[0].get_color() == "red"
    assert tuple(figure.get_size_inches()) == (9, 5)


def test_labels_limits_and_font_size(found):
    labels = {"m": "$n$", "knn": "$k$-NN", "k": "voters", "bayes_risk": "best possible"}
    figure = found.plot(
        hue="rule", col="k", labels=labels, ylabel="error", ylim=(0.2, None), font_size=14
    )
    axes = next(one for one in figure.axes if one.get_ylabel() == "error")
    assert (axes.get_xlabel(), axes.get_ylim()[0]) == ("$n$", 0.2)
    assert axes.yaxis.label.get_size() == 14
    assert {"$k$-NN", "best possible"} <= set(legend(figure))
    assert "voters=5" in [one.get_title() for one in figure.axes]
    text = found.table(columns="risk", pivot="k", labels=labels)
    assert "voters=5" in text
    assert "$k$-NN" in text


@pytest.mark.long
def test_the_command_has_the_same_options(run, cli):
    run(SMALL)
    options = "--label=m=n", "--ylabel=error rate", "--ylim=,0.6", "--font-size=12", "--kind=box"
    cli("plot", "results/x", "-o", "x.svg", "--figsize=5x4", *options)
    assert ">error rate<" in Path("x.svg").read_text()
    assert cli("table", "results/x", "--label=risk=error").stdout.split()[:2] == ["m", "error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hue": "k", "color": "k"}, "give one"),
        ({"ylim": (1, 1)}, "two different numbers"),
        ({"font_size": 0}, "from 4 to 72"),
        ({"xlabel": r"$\nope$"}, "not valid mathematics"),
        ({"kind": "box", "y": "excess_risk"}, "each training set's own value"),
    ],
)
def test_a_wrong_option_gets_a_message(found, options, message):
    with pytest.raises(nnsim.ConfigError, match=message):
        found.plot(**options)


@pytest.mark.long
def test_boxes_show_single_training_sets(found):
    where = {"rule": "knn", "k": 5}
    axes = found.plot(kind="box", where=where).axes[0]
    medians = found.replicates.query("rule == 'knn' and k == 5").groupby("m").fitted_risk
    levels = [line.get_ydata()[0] for line in axes.lines if len(line.get_ydata()) == 2]
    assert all(np.isclose(levels, median).any() for median in medians.median())
    assert axes.get_ylim()[1] > medians.max().max()


def test_the_callers_axes_keep_the_bound_and_name_a_lone_curve(found):
    axes = pyplot.subplots()[1]
    found.plot(ax=axes, where={"rule": "knn", "k": 1})
    names = " ".join(text.get_text() for text in axes.get_legend().texts)
    assert "bound" in names
    assert "expected risk" in names


@pytest.mark.long
def test_a_control_character_stays_in_its_row():
    data = pd.DataFrame({"x": range(40), "y": ["two\nlines", "\x1b[31mred"] * 20})
    found = nnsim.run(experiment="dataset", file=data, label="y", m=20, measures="balanced_error")
    for style, lines in ("text", 3), ("markdown", 4):
        text = found.table("class_errors", format=style)
        assert (len(text.splitlines()), "\x1b" in text) == (lines, False)


@pytest.mark.parametrize(
    ("curves", "claim"),
    [
        ([[5, 4, 3, 2]], "falls as m grows"),
        ([[5, 2, 9, 4]], ""),
        ([[5, 2, 3, 9]], "falls and then rises as m grows"),
        ([[5, 9, 1, 6]], ""),
        ([[5, 4, 3, 2], [6, 5, 4, 2.001], [1, 1, 1, 2.002]], ""),
        ([[5, 4, 3, 2], [6, 5, 4, 2.001], [7, 6, 5, 2.002]], "falls as m grows"),
        (
            [[5, 4, 3, 1], [6, 5, 4, 2], [7, 6, 5, 3]],
            "falls as m grows, and ends higher for larger d",
        ),
        ([[1, 1, 1, 1], [3, 3, 3, 3], [2, 2, 2, 2]], "ends lowest for d=1"),
        ([[3, 3, 3, 3], [2, 2]], ""),
    ],
)
def test_a_title_claims_only_what_every_curve_visibly_shows(curves, claim):
    rows = pd.DataFrame(
        {"curve": f"d={d}", "cell": f"{d} {m}", "d": d, "m": 10**m, "risk": y, "risk_se": 1e-6}
        for d, curve in enumerate(curves, 1)
        for m, y in enumerate(curve, 1)
    )
    figure = Figure("risk", "Neutral", "", subject="It", y="risk")
    title = point_of(figure, Layout(DECLARATION, rows, figure))
    assert title == (f"It {claim}" if claim else "Neutral")


@pytest.mark.long
def test_the_starter_notebook_runs_in_a_kernel():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples/starter.ipynb", 4)
    further = "results.plot();", "from matplotlib import pyplot; pyplot.plot([1, 2]);"
    notebook.cells += map(nbformat.v4.new_code_cell, further)
    NotebookClient(notebook, timeout=300).execute()
    result, text, *figures = (
        [output.data for output in cell.outputs if "data" in output]
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    assert all(part in result[0]["text/html"] for part in ("<li>", "<table", "<img"))
    assert text[0]["text/plain"].count("\n") == 5
    assert [["image/png" in one for one in outputs] for outputs in figures] == [[True]] * 3
