"""Simulated answers to a triad test like the paper's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from facegauge.data import Bank, Origin, Responses
from facegauge.data.ids import Ids
from facegauge.numerics.arrays import UNANSWERED, Answers, Floats, row_blocks
from facegauge.numerics.irt.curves import Curves

# These reproduce the paper's mean of 69% right, and its spread of people and of items.
ABILITY_SD = 0.55
MEAN_DIFFICULTY = -1.0
DIFFICULTY_SD = 0.95


@dataclass(frozen=True, eq=False)
class TriadTest:
    """Answers, with the true item parameters and abilities behind them."""

    responses: Responses
    bank: Bank
    ability: Floats

    def wide(self) -> pl.DataFrame:
        answers = pl.DataFrame(self.responses.answers, list(self.responses.items), orient="row")
        return self.responses.row_labels().hstack(
            answers.select(pl.all().replace(UNANSWERED, None))
        )


def numbered(prefix: str, count: int) -> Ids:
    """P001, P002 and so on."""
    width = max(3, len(str(count)))
    return tuple(f"{prefix}{number:0{width}}" for number in range(1, count + 1))


def draw_answers(
    curves: Curves, ability: Floats, rng: np.random.Generator, filled: float = 1.0
) -> Answers:
    """Answers with all but a share `filled` left blank at random."""
    answers = np.empty((len(ability), len(curves)), np.int8)
    for rows in row_blocks(*answers.shape):
        answers[rows] = curves.simulate(ability[rows], rng)
        if filled < 1.0:
            answers[rows][rng.random(answers[rows].shape) >= filled] = UNANSWERED
    return answers


def triad_test(
    n_people: int = 197, n_items: int = 225, seed: int = 0, guessing: float = 0.0
) -> TriadTest:
    """A Rasch test. With a guessing floor, the scale stretches to keep the same scores."""
    rng = np.random.default_rng(seed)
    stretch = 1.0 / (1.0 - guessing)
    difficulty = rng.normal(MEAN_DIFFICULTY + 2.2 * guessing, DIFFICULTY_SD * stretch, n_items)
    ability = rng.normal(0.0, ABILITY_SD * stretch, n_people)
    curves, items = Curves.rasch(difficulty, guessing), numbered("T", n_items)
    origin = Origin("simulated answers")
    answers = draw_answers(curves, ability, rng)
    sites = tuple(("site A", "site B")[person % 2] for person in range(n_people))
    responses = Responses(numbered("P", n_people), items, answers, sites, origin=origin)
    bank = Bank(items, curves, np.zeros(n_items), ability_sd=ABILITY_SD * stretch, origin=origin)
    return TriadTest(responses, bank, ability)
