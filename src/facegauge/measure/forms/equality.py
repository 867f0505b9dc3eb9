"""What it means for forms to be equal: the gaps that are judged, and the features searched on."""

from dataclasses import dataclass

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.irt.curves import Curves

#: Forms are equal within these gaps in mean difficulty, information and proportion correct.
DIFFICULTY_TOLERANCE = 0.01
INFORMATION_TOLERANCE = 0.02
SCORE_TOLERANCE = 0.005
#: Gaps are judged this far either side of the ability that the forms are meant for.
REACH = 2.0

_VARIANCE_TOLERANCE = 0.2
_SEARCH_NODES = 9


@dataclass(frozen=True)
class Gaps:
    """The largest differences between any two forms."""

    difficulty: float
    #: As a share of the smaller, at the ability where it is greatest.
    information: float
    #: In expected proportion correct, at the ability where it is greatest.
    score: float

    @property
    def worst(self) -> float:
        """The largest gap, in units of its tolerance."""
        return max(
            self.difficulty / DIFFICULTY_TOLERANCE,
            self.information / INFORMATION_TOLERANCE,
            self.score / SCORE_TOLERANCE,
        )

    @property
    def equal(self) -> bool:
        return self.worst < 1


def abilities_around(centre: float, nodes: int = 41) -> Floats:
    return np.linspace(centre - REACH, centre + REACH, nodes)


def gaps_between(curves: Curves, members: Ints, centre: float) -> Gaps:
    """`members` is forms by positions in `curves`."""
    used, abilities = curves[members.ravel()], abilities_around(centre)
    shape = (len(abilities), *members.shape)
    information = used.information(abilities).reshape(shape).sum(axis=2)
    score = used.probability(abilities).reshape(shape).mean(axis=2)
    return Gaps(
        difficulty=float(np.ptp(curves.difficulty[members].mean(axis=1))),
        information=float((information.max(axis=1) / information.min(axis=1)).max() - 1),
        score=float(np.ptp(score, axis=1).max()),
    )


def matching_features(curves: Curves, members: Ints, centre: float) -> Floats:
    """Items by features, scaled so that a form's sums are in units of their tolerances."""
    abilities = abilities_around(centre, _SEARCH_NODES)
    information = curves.information(abilities).T
    used = members.ravel()
    spread = (curves.difficulty - curves.difficulty[used].mean()) ** 2
    # Neighbouring abilities say much the same, so each counts for half.
    columns = [
        curves.difficulty / DIFFICULTY_TOLERANCE,
        spread / _VARIANCE_TOLERANCE,
        information / (2 * INFORMATION_TOLERANCE * information[used].mean(axis=0)),
        curves.probability(abilities).T / (2 * SCORE_TOLERANCE),
    ]
    return np.asarray(np.column_stack(columns) / members.shape[1])
