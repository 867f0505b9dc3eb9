"""Differential item functioning: is an item harder for one group at the same ability?"""

from dataclasses import dataclass

import numpy as np

from facegauge.numerics.arrays import Answers, Bools, Floats, Ints
from facegauge.numerics.irt.residuals import ratio
from facegauge.numerics.irt.tally import Tally


@dataclass(frozen=True, eq=False)
class MantelHaenszel:
    #: The log odds ratio: how much harder the item is for the focal group.
    logits: Floats
    se: Floats
    #: With the continuity correction.
    chi_square: Floats


def ability_strata(ability: Floats) -> Ints:
    """Bands of about 20 people or more. Equal abilities always share a band."""
    n_bands = int(np.clip(len(ability) // 20, 2, 100))
    cuts = np.quantile(ability, np.arange(1, n_bands) / n_bands, method="lower")
    return np.searchsorted(np.unique(cuts), ability)


def mantel_haenszel(answers: Answers, focal: Bools, strata: Ints) -> MantelHaenszel:
    """Compare the focal rows with the others, within each stratum. NaN where nothing varies."""
    cells = []
    for stratum in np.unique(strata):
        tallies = [Tally.of(answers[(strata == stratum) & side]) for side in (~focal, focal)]
        cells.append([n for t in tallies for n in (t.item_right, t.item_answered - t.item_right)])
    a, b, c, d = np.array(cells, np.float64).transpose(1, 0, 2)
    n = np.maximum(a + b + c + d, 2.0)
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1.0))).sum(axis=0)
    surplus = np.abs(((a * d - b * c) / n).sum(axis=0))
    chi_square = ratio(np.where(surplus >= 0.5, surplus - 0.5, surplus) ** 2, variance)

    # Robins, Breslow and Greenland's variance. An empty side gets a finite, cautious ratio.
    r, s, agree, differ = a * d / n, b * c / n, (a + d) / n, (b + c) / n
    r_sum, s_sum = r.sum(axis=0), s.sum(axis=0)
    empty = 0.25 * ((r_sum == 0) | (s_sum == 0))
    r_sum, s_sum = r_sum + empty, s_sum + empty
    log_variance = 0.5 * (
        (agree * r).sum(axis=0) / r_sum**2
        + (agree * s + differ * r).sum(axis=0) / (r_sum * s_sum)
        + (differ * s).sum(axis=0) / s_sum**2
    )
    logits = np.where(variance > 0, np.log(r_sum / s_sum), np.nan)
    return MantelHaenszel(logits, np.where(empty > 0, np.nan, np.sqrt(log_variance)), chi_square)
