"""When the evidence makes a call, and when what people concluded stands in its way.

A call is held as a *side*: 1 for same, −1 for different, and 0 for neither, which is to refer.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from facegauge.casework.policy.model import TestedScale
from facegauge.stats.arrays import Bools, Floats, Ints
from facegauge.stats.fusion import routing
from facegauge.stats.fusion.rule import Curve

SIDE_OF_CALL = {"same": 1, "different": -1, "refer": 0}
#: What one rating concludes.
SURE_DIFFERENT, DIFFERENT, INCONCLUSIVE, SAME, SURE_SAME = range(5)
#: A likelihood ratio within this factor of 1 decides nothing. A judgment.
NEAR_EVEN = 1.2
#: A rating is sure if it lies within this share of the scale from one of its ends. A judgment.
_SURE = 0.25
#: A machine concludes only if its score alone has a calibrated ratio beyond this factor of 1, so
#: one that showed little skill in the test never does. A judgment.
_MACHINE_CONCLUDES = 2.0
#: Evidence that cannot make a call counts as nearly even. This share of it is kept to break ties,
#: or no threshold could part those cases. It was chosen on `fingerprint-examiners`.
_UNSUPPORTED_SHARE = 0.05


def conclusions(scale: TestedScale, curve: Curve, values: Floats, two_to_identify: bool) -> Ints:
    """What each rating concludes, from SURE_DIFFERENT to SURE_SAME. NaN is INCONCLUSIVE.

    If the scale's middle is only assumed, a rating near it may have meant "cannot tell": ratings
    from 1 to 4 may be 1 to 5 with no 5. So a whole number within half a step of it takes no side
    and, under `two_to_identify`, only a sure rating does.
    """
    side = np.nan_to_num(np.sign(values - scale.middle)).astype(np.intp)
    low, high = scale.lowest, scale.highest
    if scale.whole and high - low < 2:
        # A plain yes or no says nothing of how sure it is.
        return INCONCLUSIVE + side
    if scale.whole and not scale.is_middle_known:
        side = np.where(np.abs(values - scale.middle) > 0.5, side, 0)
    if not scale.whole:
        # A long scale may be skewed, so sureness is measured on the evidence that it gives.
        values = curve(values)
        low, high = curve(np.array([low, high]))
    margin = _SURE * (high - low)
    is_sure = np.where(side > 0, values > high - margin, values < low + margin)
    if two_to_identify and not scale.is_middle_known:
        side = np.where(is_sure, side, 0)
    return INCONCLUSIVE + np.where(is_sure, 2 * side, side)


def machine_conclusions(log_ratio: Floats) -> Ints:
    """The side that a machine concludes for, from the log ratio of its score alone; 0 for none."""
    return np.where(np.abs(log_ratio) > np.log(_MACHINE_CONCLUDES), side_of(log_ratio), 0)


@dataclass(frozen=True, eq=False)
class Tally:
    """What was concluded about each case, and so which calls are allowed."""

    #: Cases × 5: how many ratings drew each conclusion.
    counts: Ints
    #: For each case, the side that the machine concluded for, or 0.
    machine: Ints

    @classmethod
    def of(cls, concluded: Ints, case: Ints, machine: Ints) -> "Tally":
        """`concluded` and `case` have an entry for each rating, and `machine` one for each case."""
        counts = np.bincount(5 * case + concluded, minlength=5 * len(machine))
        return cls(counts.reshape(-1, 5), machine)

    @property
    def n_ratings(self) -> Ints:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def is_opposed(self) -> Bools:
        """Whether one person is sure of same, and another is sure of different."""
        return np.asarray((self.counts[:, SURE_SAME] > 0) & (self.counts[:, SURE_DIFFERENT] > 0))

    def is_unsupported(self, side: Ints) -> Bools:
        """Whether neither a person nor the machine concluded for each case's side.

        People may say "inconclusive" more often of one kind of pair. That is evidence, and the
        ratio counts it, but it is no conclusion that anyone could sign.
        """
        return np.asarray((side != 0) & (self._n_supporters(side) == 0) & (self.machine != side))

    def goes_against_the_sure(self, side: Ints) -> Bools:
        """Whether too few people support each side, beside those who are sure of the other.

        With one or two ratings, the supporters must outnumber them. With more, a tie is enough.
        """
        n_against = np.where(side > 0, self.counts[:, SURE_DIFFERENT], self.counts[:, SURE_SAME])
        n_needed = np.where(self.n_ratings > 2, n_against, n_against + 1)
        return np.asarray((side != 0) & (n_against > 0) & (self._n_supporters(side) < n_needed))

    def is_disputed(self, side: Ints, two_to_identify: bool = False) -> Bools:
        """Whether each side needs another person's opinion before it can be the call.

        It does if nobody concluded for it, or if it goes against people who are sure. Under
        `two_to_identify`, so does same with fewer than two people behind it.
        """
        disputed = self.is_unsupported(side) | self.goes_against_the_sure(side)
        if two_to_identify:
            disputed |= (side > 0) & (self._n_supporters(side) < 2)
        return disputed

    def clearness(
        self, log_ratio: Floats, base_rate: float | None, two_to_identify: bool, is_untested: Bools
    ) -> Floats:
        """How little each case needs another look. A NaN ratio is a case with no evidence yet.

        A case of an untested group is referred whatever people say, so any evidence is enough.
        """
        side = side_of(log_ratio)
        is_unsupported = self.is_unsupported(side)
        is_disputed = self.is_disputed(side, two_to_identify) & ~is_unsupported
        usable = np.where(is_unsupported, _UNSUPPORTED_SHARE * log_ratio, log_ratio)
        found = routing.clearness(usable, base_rate, self.n_ratings, is_disputed)
        return np.where(is_untested & ~np.isnan(log_ratio), np.inf, found)

    def _n_supporters(self, side: Ints) -> Ints:
        """How many people concluded for each case's side, whether or not they were sure."""
        n_same = self.counts[:, SAME] + self.counts[:, SURE_SAME]
        n_different = self.counts[:, DIFFERENT] + self.counts[:, SURE_DIFFERENT]
        return np.asarray(np.where(side > 0, n_same, n_different))


def side_of(log_ratio: Floats) -> Ints:
    """The side that the evidence leans to, however slightly. Even evidence counts as different."""
    return np.where(log_ratio > 0, 1, -1)


def side_by_ratio(log_ratio: Floats, base_rate: float | None) -> Ints:
    """The side that both the evidence and the posterior odds clearly favour, or else 0.

    So a base rate may stop a call, but never makes one against the evidence.
    """
    side = side_of(log_ratio)
    log_odds = log_ratio + logit(base_rate or 0.5)
    return np.where(np.minimum(side * log_ratio, side * log_odds) > np.log(NEAR_EVEN), side, 0)
