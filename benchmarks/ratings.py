"""Calibrating ratings, against the R packages that can fit skill and leaning together."""

import numpy as np

import facegauge as fg
from benchmarks.irt_peers import in_r
from benchmarks.timing import TARGET, Row, best_time, peak_mb
from facegauge.core import Ratings
from facegauge.simulate.proficiency import PairTest, examiners
from facegauge.simulate.responses import numbered

NOTES = """Ours is `fg.calibrate` on five-point ratings in memory, up to a usable bank. The peers
fit skill and leaning but no boldness: TAM's rating scale model and mirt's graded model in two
dimensions, and `ordinal::clmm`. A peer is stopped once it is slower than an earlier one."""


def row(n_people, n_items, with_peers=True):
    rng = np.random.default_rng(n_people)
    test, people = PairTest.drawn(n_items, rng), examiners(n_people, rng)
    values, same = test.rate(people, rng).astype(float), np.arange(n_items) % 2 == 0
    ratings = Ratings(numbered("P", n_people), test.items, values, same)

    def work():
        fit = fg.calibrate(ratings)
        return fit.bank, fit, None if with_peers else fit.people

    seconds, (_, fit, _) = best_time(work)
    peers = {}
    for name in ("TAM", "mirt", "ordinal") if with_peers else ():
        limit = min((each["seconds"] for each in peers.values()), default=600)
        if found := in_r(name, values - 1, "", limit, script="ratings.R"):
            peers[name] = found

    def agreement(ability):
        return f"{np.corrcoef(ability, people[:, 0])[0, 1]:.3f}"

    label, check = (
        f"{n_people:,} x {n_items}",
        f"r with true skill {agreement(fit.people['ability'])}",
    )
    if not peers:
        check += ". The target is 1.5 s."
        return Row(f"{label}, with scores", seconds, agreement=check, peak_mb=peak_mb(work))
    name = min(peers, key=lambda name: peers[name]["seconds"])
    check += f", against {agreement(peers[name]['ability'])}"
    return Row(label, seconds, name, peers[name]["seconds"], TARGET, check, peak_mb(work))


def rows():
    return row(200, 84), row(2000, 200), row(20_000, 200, with_peers=False)
