"""Scores people with the machine on items that had no part in choosing their weights."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.fusion.held_out import Trial
from facegauge.numerics.roc import share
from facegauge.teams.fuse.choice import Choice
from facegauge.teams.outlook import MACHINE_ALONE, Outlook
from facegauge.teams.partners import Partners

_REFERRED = np.linspace(0, 1, 21).round(2)


@dataclass(frozen=True, eq=False)
class Scorer:
    """People by items, always on the items that each person rated, so that systems compare."""

    partners: Partners

    def person(self, _: Choice, items: Ints) -> Floats:
        return self.partners.panel.values[:, items]

    def machine(self, choice: Choice, items: Ints) -> Floats:
        return self._rated(choice.rule.machine_scores(self.partners.scores[:, items]), items)

    def fused(self, choice: Choice, items: Ints) -> Floats:
        scores = choice.rule.scores(self.person(choice, items), self.partners.scores[:, items])
        return self._rated(scores, items)

    def weakest(self, choice: Choice, items: Ints) -> Floats:
        return self.fused(choice, items)[choice.weakest]

    def _rated(self, scores: Floats, items: Ints) -> Floats:
        return np.where(self.partners.panel.rated[:, items], scores, np.nan)


def assess(partners: Partners, trial: Trial[Choice]) -> Outlook:
    score = Scorer(partners)
    # Only the blend of several machines is fitted, and so needs holding out.
    fitted = len(partners.machines) > 1
    return Outlook(
        trial.same,
        partners.panel.rated,
        trial.in_sample(score.fused).value,
        trial.held_out(score.fused),
        trial.unseen(score.fused) - trial.unseen(score.weakest),
        {
            "alone": trial.in_sample(score.person),
            MACHINE_ALONE: (trial.held_out if fitted else trial.in_sample)(score.machine),
        },
    )


def referrals(partners: Partners, trial: Trial[Choice]) -> pl.DataFrame | None:
    """Accuracy when the machine decides alone but for the cases that it is least sure of.

    Every call cuts its score midway between the two kinds of item, as the other folds place it.
    Accuracy is the mean of the hit rate and the correct-rejection rate.
    """
    if not trial.folds:
        return None
    score, same, everything = Scorer(partners), trial.same, np.arange(len(trial.same))
    person, fused = np.empty((2, *partners.panel.values.shape))
    machine = np.empty((1, len(same)))
    for items, choice in trial.first_round:
        person[:, items] = _centred(score.person(choice, everything), same, items)
        fused[:, items] = _centred(score.fused(choice, everything), same, items)
        machine[:, items] = _centred(choice.rule.machine_scores(partners.scores)[None], same, items)
    scored = ~np.isnan(person + fused)
    order = np.argsort(np.abs(machine[0]), kind="stable")
    counts = np.rint(_REFERRED * len(same)).astype(int)

    def accuracy(second_opinion: Floats) -> Floats:
        kept, referred = (_credit(each, scored, same) for each in (machine, second_opinion))
        return np.asarray(kept.sum() + np.append(0, (referred - kept)[order].cumsum())[counts])

    return pl.DataFrame(
        {
            "referred": _REFERRED,
            "fused_accuracy": accuracy(fused),
            "person_accuracy": accuracy(person),
        }
    ).fill_nan(None)


def _centred(scores: Floats, same: Bools, items: Ints) -> Floats:
    """The scores on `items`, less the midpoint of the two kinds' means on the other items."""
    others, truth = np.delete(scores, items, axis=1), np.delete(same, items)
    high, low = (
        share(np.nansum(others[:, kind], axis=1), np.isfinite(others[:, kind]).sum(axis=1) * 1.0)
        for kind in (truth, ~truth)
    )
    return np.asarray(scores[:, items] - ((high + low) / 2)[:, None])


def _credit(margins: Floats, scored: Bools, same: Bools) -> Floats:
    """Each item's part in the accuracy. A score exactly at the cut-off is half right."""
    right = np.where(scored, (1 + np.sign(margins) * np.where(same, 1, -1)) / 2, 0).sum(axis=0)
    cases = np.where(same, scored[:, same].sum(), scored[:, ~same].sum())
    return share(right, 2.0 * cases)
