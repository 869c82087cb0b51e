"""Training error against true error, for either experiment."""

from nnsim.output.figures.canvas import Canvas, Chart
from nnsim.output.figures.layout import Layout
from nnsim.output.results import Tables


def train_error(tables: Tables) -> Chart | None:
    rows = tables["summary"].dropna(subset="train_error")
    if rows.empty:
        return None
    canvas = Canvas(Layout(rows, without=["epsilon", "delta"]), "error")
    canvas.key("true error", marker="o")
    for axes, panel in canvas:
        canvas.measured(axes, panel, "risk")
        canvas.measured(axes, panel, "train_error", hollow="training error")
        canvas.reference(axes, panel, "bayes_risk", "Bayes risk $R^*$", ":")
    return canvas.chart(
        "train_error",
        "Training error and true error",
        "Filled marks are the error on new points, and hollow ones the error on the training set "
        "itself. The space between them is how far the training error misleads.",
    )
