"""Calibration and scoring against every peer, on simulated answers."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp

import facegauge as fg
from benchmarks import irt_peers
from benchmarks.timing import TARGET, Row, best_time, peak_mb
from facegauge.simulate.responses import ABILITY_SD, draw_answers, triad_test
from facegauge.stats.irt.parameters import ItemParameters, log_likelihood

NOTES = """Ours is `fg.calibrate(array, model=...)` up to a usable bank, or `fg.score`. The peers
are R's mirt and TAM, and Python's mirt, theta-irt and girth, with standard errors off.

Each fit is judged by the log-likelihood of its parameters on one fine grid, and a peer counts only
if it comes within 1 of the best. Where the quickest stops short of that, its time is given too, and
the Python peers are also tried with finer grids, looser tolerances and no priors. Our 3PL has
priors, which cost likelihood on the people fitted and gain it on new people. girth's `rasch_mml` is
left out, because it does not estimate the spread of ability.

A small fit takes three to six cycles, most of whose time goes on NumPy's cost for each call. With
gaps, most goes on two matrix products in each cycle. To do much better would take a compiler."""
#: A peer counts if its log-likelihood is within this of the best.
NEAR = 1
# Label, model fitted, people, items, share filled.
CASES = (
    ("Rasch, 197 x 225", "rasch", 197, 225, 1.0),
    ("Rasch, 20,000 x 225", "rasch", 20_000, 225, 1.0),
    ("2PL, 2,000 x 100", "2pl", 2000, 100, 1.0),
    ("2PL, 20,000 x 225", "2pl", 20_000, 225, 1.0),
    ("3PL, 5,000 x 100", "3pl", 5000, 100, 1.0),
    ("Rasch, 5,000 x 225, 30% missing", "rasch", 5000, 225, 0.7),
    ("2PL, 5,000 x 225, 30% missing", "2pl", 5000, 225, 0.7),
    ("Rasch, 5,000 x 2,000, 5% filled", "rasch", 5000, 2000, 0.05),
    ("2PL, 5,000 x 2,000, 5% filled", "2pl", 5000, 2000, 0.05),
)


def simulate(model, n_people, n_items, filled=1.0):
    rng = np.random.default_rng(n_people + n_items)
    slopes = np.ones(n_items) if model == "rasch" else rng.lognormal(0, 0.3, n_items)
    parameters = ItemParameters(
        slopes, rng.normal(-0.3, 0.9, n_items), np.full(n_items, (model == "3pl") / 3)
    )
    ability = rng.normal(0, ABILITY_SD if model == "rasch" else 1, n_people)
    answers = draw_answers(parameters, ability, rng, filled)
    return parameters, np.where(answers < 0, np.nan, answers)


def fine_log_likelihood(parameters, answers):
    z = np.linspace(-8, 8, 401)
    joint = log_likelihood(parameters, irt_peers.coded(answers, -1), z) - 0.5 * z**2
    return logsumexp(joint - logsumexp(-0.5 * z**2), axis=1).sum()


class PeerFit(NamedTuple):
    seconds: float
    name: str
    level: float
    parameters: ItemParameters


def peer_fits(answers, model, our_level):
    """The quickest fit of all, and the quickest that comes near the best."""
    fits = []

    def quickest_near():
        best = max([our_level, *(fit.level for fit in fits)])
        return min((fit for fit in fits if fit.level >= best - NEAR), default=None)

    def attempt(fitters):
        for name, fitter in fitters:
            limit = 3 * near.seconds if (near := quickest_near()) else 120
            if found := fitter(answers, model, limit):
                fits.append(
                    PeerFit(found[0], name, fine_log_likelihood(found[1], answers), found[1])
                )

    attempt(irt_peers.IN_PYTHON)
    if quickest_near() is not min(fits):
        attempt(irt_peers.RETUNED)
    attempt(irt_peers.IN_R)
    return min(fits), quickest_near()


def fit_row(label, model, n_people, n_items, filled):
    truth, answers = simulate(model, n_people, n_items, filled)

    def work():
        return fg.calibrate(answers, model=model).bank

    seconds, bank = best_time(work, most=60)
    ours = bank.parameters.rescaled(0, 1 / bank.ability_sd)
    level = fine_log_likelihood(ours, answers)
    quickest, peer = peer_fits(answers, model, level)
    check = ""
    if peer:
        check = f"Our log-likelihood is {level - peer.level:+.2f} against it"
        if model == "3pl":
            rng = np.random.default_rng(0)
            new = truth.simulate(rng.normal(size=n_people), rng).astype(float)
            lead = fine_log_likelihood(ours, new) - fine_log_likelihood(peer.parameters, new)
            check += f", and {lead:+.0f} on as many new people"
        check += ". "
    if quickest is not peer:
        check += (
            f"In {quickest.seconds / seconds:.0f} times our time, {quickest.name} stops "
            f"{level - quickest.level:.1f} short of us."
        )
    against = (peer.name, peer.seconds) if peer else ("", None)
    return Row(label, seconds, *against, TARGET, check.strip(), peak_mb(work))


def wle_row(model):
    import mirt

    parameters, answers = simulate(model, 100_000, 225)
    items = [str(number) for number in range(1, 226)]
    columns = {"difficulty": parameters.difficulty, "discrimination": parameters.discrimination}
    bank = pl.DataFrame({"item": items, **columns})

    def work():
        return fg.score(bank, answers).people["ability"].to_numpy()

    seconds, ability = best_time(work)
    theirs, data = mirt.TwoParameterLogistic(225), irt_peers.coded(answers, -1)
    theirs.set_parameters(**columns)
    theirs._is_fitted = True
    peers = {"Python mirt": best_time(lambda: np.ravel(mirt.fscores(theirs, data, "WLE").theta))}
    given = [parameters.discrimination, parameters.difficulty]
    if found := irt_peers.in_r("wle", answers, model, 3 * peers["Python mirt"][0], given):
        peers["TAM"] = found["seconds"], np.array(found["ability"])
    fastest = min(peers, key=lambda name: peers[name][0])
    agreement = f"Abilities differ by at most {np.abs(ability - peers[fastest][1]).max():.0e}."
    label = f"WLE, {'Rasch' if model == 'rasch' else '2PL'}, 100,000 x 225"
    return Row(label, seconds, fastest, peers[fastest][0], TARGET, agreement, peak_mb(work))


def whole_command_rows():
    def timed(*words):
        command = list(map(str, words))
        return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 6)[0]

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "responses.csv")
        triad_test().wide().write_csv(file)
        fit = f"x <- mirt::mirt(read.csv('{file}')[-(1:2)], 1, 'Rasch', verbose = FALSE)"
        peer = timed(irt_peers.RSCRIPT, "-e", fit) if irt_peers.RSCRIPT else None
        command = sys.executable, "-m", "facegauge", "calibrate", file, "--out", Path(folder, "out")
        label, name = "Whole command, calibrate 197 x 225", "Rscript with mirt, fit only"
        yield Row(f"{label}, `--no-report`", timed(*command, "--no-report"), name, peer)
        yield Row(f"{label}, with the report", timed(*command), name, peer, 4)


def million_row():
    answers = triad_test(1_000_000).responses.answers

    def work():
        fit = fg.calibrate(answers)
        return fit.items, fit.people

    label = "`auto`, 1,000,000 x 225, with standard errors and scores"
    return Row(label, best_time(work)[0], peak_mb=peak_mb(work))


def rows():
    for case in CASES:
        yield fit_row(*case)
    yield from map(wle_row, ("rasch", "2pl"))
    yield from whole_command_rows()
    yield million_row()


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
