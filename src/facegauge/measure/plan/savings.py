"""The length that an adaptive test saves, by simulation."""

import numpy as np
import polars as pl

from facegauge.data import Bank
from facegauge.measure.adaptive import StoppingRule, simulate_adaptive
from facegauge.progress import track

#: Each kind of person's distance from the mean, in the population's SDs.
PEOPLE = {"weak": -2.5, "average": 0.0, "expert": 2.5}

_LEAST_SE, _LARGEST_SE = 0.01, 5.0


def precision_savings(bank: Bank, mean: float, length: int, seed: int) -> pl.DataFrame:
    """How many adaptive items match the standard error of `length` items drawn at random."""
    rng, rows = np.random.default_rng(seed), []
    for who, distance in track(PEOPLE.items(), "Simulating adaptive tests", len(PEOPLE)):
        ability = mean + distance * bank.ability_sd
        fixed_se = float(length * bank.curves.information(ability).mean()) ** -0.5
        rule = StoppingRule(length, target_se=min(max(fixed_se, _LEAST_SE), _LARGEST_SE))
        run = simulate_adaptive(bank, np.full(_crowd(bank), ability), rule, rng)
        rows.append(
            {
                "people": who,
                "ability": ability,
                "fixed_items": length,
                "fixed_se": fixed_se,
                "adaptive_items": run.n_items.mean(),
                "adaptive_se": run.se.mean(),
                "adaptive_rmse": np.sqrt(np.mean((run.ability - ability) ** 2)),
                "share_saved": 1 - run.n_items.mean() / length,
            }
        )
    return pl.DataFrame(rows)


def pass_mark_length(bank: Bank, mean: float, rule: StoppingRule, seed: int) -> float:
    """The population's mean length, for a test that stops once the pass mark is settled."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(mean, bank.ability_sd, _crowd(bank))
    return float(simulate_adaptive(bank, ability, rule, rng).n_items.mean())


def _crowd(bank: Bank) -> int:
    """Fewer people on a large bank, where each one costs more."""
    return min(200, max(40, 200_000 // len(bank.items)))
