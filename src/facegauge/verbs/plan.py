"""`facegauge.plan`."""

from dataclasses import asdict

from facegauge.data import DEFAULT_SEED
from facegauge.errors import InputError, require_between, require_seed, require_whole
from facegauge.files.options import Source
from facegauge.measure.pass_mark import DEFAULT_CONFIDENCE
from facegauge.measure.plan import Goal, Plan, typical_bank
from facegauge.measure.plan.analysis import MOST_ITEMS, MOST_PEOPLE
from facegauge.measure.plan.typical import PROPORTION_CORRECT
from facegauge.report.pages.plan import PAGE
from facegauge.verbs.bank_inputs import bank_from
from facegauge.verbs.result import Result


def plan(
    bank: Source | None = None,
    *,
    gain: float = 0.5,
    length: int | None = None,
    people: int | None = None,
    pass_mark: float | None = None,
    margin: float = 0.5,
    power: float = 0.8,
    confidence: float = DEFAULT_CONFIDENCE,
    ability: float | None = None,
    occasion_sd: float | None = None,
    proportion_correct: float | None = None,
    guessing: float | None = None,
    seed: int = DEFAULT_SEED,
) -> Result[Plan]:
    """Say how many items and people it takes to show a gain, or to decide at a pass mark.

    Args:
        bank: `bank.json`, published item parameters, or the result of `calibrate`. Without one,
            the plan is for a test like the triad paper's.
        gain: The change to detect, in logits; negative for a decline.
        length: Items in each form. By default 72, or half of a smaller bank.
        people: People in each group, if that is settled: gives their power and the items needed.
        pass_mark: Also plan a pass-or-fail test at this ability.
        margin: People at least this far from the pass mark should get a verdict.
        power: The chance of a verdict to plan for.
        confidence: As in `change` and `score`, for one person's verdict.
        ability: The mean ability of those to be tested. By default the bank's.
        occasion_sd: The SD of one person's ability from day to day. By default as in `change`.
        proportion_correct: With no bank, the mean score to expect (0.69).
        guessing: With no bank, the chance of a right answer by guessing (0).
        seed: For the simulations.
    """
    require_between("--gain", gain, -5, 5)
    require_between("--power", power, 0.5, 0.999)
    require_between("--confidence", confidence, 0.6, 0.9999)
    require_between("--margin", margin, 0.01, 5)
    require_seed(seed)
    if length is not None:
        require_whole("--length", length, 1, MOST_ITEMS)
    if people is not None:
        require_whole("--people", people, 2, MOST_PEOPLE)
    if ability is not None:
        require_between("--ability", ability, -10, 10)
    if pass_mark is not None:
        require_between("--pass-mark", pass_mark, -10, 10)
    if occasion_sd is not None:
        require_between("--occasion-sd", occasion_sd, 0, 10)
    if abs(gain) < 0.01:
        raise InputError(f"--gain cannot be {gain}", "Give the smallest change that would matter.")

    goal = Goal(
        gain, power, confidence, length, people, ability, occasion_sd, pass_mark, margin, seed
    )
    settings = asdict(goal)
    if bank is not None:
        if proportion_correct is not None or guessing is not None:
            raise InputError(
                "--proportion-correct and --guessing describe a test that has no bank yet",
                "Leave them out, or leave out the bank.",
            )
        calibrated = bank_from(bank)
        return Result("plan", Plan(calibrated, goal), PAGE, [calibrated.origin], settings)

    floor = guessing or 0.0
    score = PROPORTION_CORRECT if proportion_correct is None else proportion_correct
    require_between("--guessing", floor, 0, 0.6)
    require_between("--proportion-correct", score, floor + 0.05, 0.98)
    settings |= {"proportion_correct": score, "guessing": floor}
    return Result("plan", Plan(typical_bank(score, floor), goal, typical=True), PAGE, (), settings)
