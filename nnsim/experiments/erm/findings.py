"""What the ERM experiment's tables say, in plain sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from nnsim.experiments.common import bound_finding
from nnsim.wording import count, span


def findings(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    summary = tables["summary"]
    yield bound_finding(summary["bound_status"].tolist(), "the bound on the deviation")
    ratios = summary["epsilon_bound"].fillna(summary["epsilon_vc"]) / summary["deviation_quantile"]
    ratios = ratios[(summary["deviation_quantile"] > 1e-12) & ratios.notna()]
    if len(ratios):
        yield (
            f"Theory allows {span(ratios.min(), ratios.max(), '.1f')} times the deviation's "
            "measured quantile."
        )
    sizes = tables.get("sample_size")
    if sizes is not None and len(found := sizes.dropna(subset="m_measured")):
        ratios = (found["m_required"] / found["m_measured"]).astype(float)
        yield (
            f"Theory asks for {span(ratios.min(), ratios.max(), ',.1f')} times the least m on the "
            f"grid that sufficed, on the {count(len(found), 'curve')} where one did."
        )
