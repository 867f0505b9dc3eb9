"""Items that are harder for one group than for another of the same ability."""

from collections import Counter

import numpy as np
import polars as pl

from facegauge.data import Responses
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.dif import ability_strata, mantel_haenszel

FEWEST_IN_GROUP, MOST_GROUPS = 20, 12
#: The ETS threshold for moderate DIF, one delta unit, in logits.
NOTABLE_LOGITS = 1 / 2.35
FALSE_DISCOVERIES = 0.05


def dif_table(responses: Responses, ability: Floats) -> pl.DataFrame | None:
    """Each group against the largest. None unless two groups are large enough."""
    if responses.groups is None:
        return None
    # A person's later sittings are not new evidence about their group.
    first = responses.row_labels().select(pl.col("person").is_first_distinct()).to_series()
    groups = np.where(first.to_numpy() & ~np.isnan(ability), np.array(responses.groups), "")
    sizes = Counter(groups[groups != ""].tolist())
    names = [
        name
        for name in sorted(sizes, key=lambda g: (-sizes[g], g))
        if sizes[name] >= FEWEST_IN_GROUP
    ]
    if len(names) < 2:
        return None
    from scipy.special import chdtrc

    from facegauge.numerics.statistics import benjamini_hochberg

    reference, parts = names[0], []
    for name in names[1:MOST_GROUPS]:
        rows = np.flatnonzero((groups == name) | (groups == reference))
        found = mantel_haenszel(
            responses.answers[rows], groups[rows] == name, ability_strata(ability[rows].round(6))
        )
        columns = {"item": responses.items, "group": name, "reference": reference}
        numbers = {"harder_by": found.logits, "se": found.se, "p": chdtrc(1, found.chi_square)}
        parts.append(pl.DataFrame(columns | numbers))
    table = pl.concat(parts)
    adjusted = benjamini_hochberg(table["p"].to_numpy())
    flagged = (adjusted < FALSE_DISCOVERIES) & (
        table["harder_by"].abs().to_numpy() > NOTABLE_LOGITS
    )
    return table.with_columns(adjusted_p=adjusted, flagged=flagged).fill_nan(None)
