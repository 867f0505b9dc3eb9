"""The report of `shortlist`. Its limits for a caution are judgments."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from facegauge.core.group_scores import ALPHA
from facegauge.errors import name_some
from facegauge.proficiency.shortlist.analysis import (
    CHOOSE,
    TEST_AGAIN,
    UNDER_FOUR_FIFTHS,
    WORTH_A_RETEST,
    Shortlist,
)
from facegauge.proficiency.shortlist.applicants import Test
from facegauge.proficiency.shortlist.checks import agreement
from facegauge.proficiency.shortlist.methods import methods
from facegauge.report.groups import label
from facegauge.report.page import MOST_ROWS, Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREY, INK, ORANGE
from facegauge.spelling import option
from facegauge.stats.arrays import spaced
from facegauge.words import count, number, percent, sentence

#: A test that agrees with the others by less than this correlation shares little with them.
_LITTLE_IN_COMMON = 0.2
_LOW_RELIABILITY = 0.3
#: Two tests may be one task if their ranks correlate so well, and they have this share of the
#: weight that they and the next test have. Both were tuned on simulated tests that share noise.
_CLOSE_AGREEMENT, _NEARLY_ALL = 0.6, 0.8
#: A score this many interquartile ranges beyond a quartile may be a slip. Tukey's "far out" is 3.
_FAR_OUT = 5
_FEW_PEOPLE = 20
#: The chart and the main table go on until the chance is below this.
_HARDLY_A_CHANCE = 0.05
_MOST_DOTS = 300


def findings(shortlist: Shortlist) -> Findings:
    gap = _clear_gap(shortlist)
    step = _next_step(shortlist)
    if gap:
        step = f"find out why the groups differ, and take advice. Only then, {step}"
    return Findings(
        f"{gap} {_answer(shortlist)}".strip(),
        list(_points(shortlist)),
        list(_cautions(shortlist, has_gap=bool(gap))),
        next_step=sentence(step),
    )


def _answer(shortlist: Shortlist) -> str:
    summary, n_tests = shortlist.summary, len(shortlist.applicants.tests)
    n_selected, n_ranked = shortlist.n_selected, shortlist.n_ranked
    on_tests = f"on {count(n_tests, 'test')}"
    if n_selected == n_ranked:
        return (
            f"There are {count(summary['count'], 'place')} and {count(n_ranked, 'person')} with a "
            f"score, so all are chosen, however they did. They are ranked {on_tests}."
        )
    expected = summary["expected_among_best"]
    if n_selected == 1:
        sureness = f"The chance that they are truly the best is {_chance(expected)}."
    else:
        about = f"About {number(expected, 0)}" if expected >= 1 else "At most one"
        sureness = f"{about} of them should truly be among the best {n_selected:,}."
    answer = f"The list has {n_selected:,} of {n_ranked:,} people, ranked {on_tests}. {sureness}"
    if shortlist.n_tied:
        answer += f" Lots were drawn among {shortlist.n_tied:,} who tie for the last place."
    return answer


def _next_step(shortlist: Shortlist) -> str:
    """What to do, with no first capital and no last full stop."""
    if shortlist.n_selected == shortlist.n_ranked:
        return "use the order below. If people must reach a standard, set a pass mark"
    again = shortlist.people.filter(advice=TEST_AGAIN)
    if again.is_empty():
        return "go ahead with the list below. Another test is unlikely to change it"
    retest = (
        f"retest the {count(again.height, 'person')} marked “test again”, whom one more test "
        "could well move on or off the list"
    )
    if n_safe := shortlist.people.filter(advice=CHOOSE).height:
        return f"go ahead with the {n_safe:,} marked “choose”. If you can, {retest}"
    return f"if you can, {retest}. No place is safe yet"


def _clear_gap(shortlist: Shortlist) -> str:
    """A sentence on the group whose rate differs most clearly from the rest; "" if none does."""
    groups = shortlist.groups
    if groups is None or not (groups["adjusted_p"] < ALPHA).any():
        return ""
    group = groups.sort(pl.col("adjusted_p").round(12), "rate").row(0, named=True)
    rest = groups.filter(pl.col("group") != group["group"])
    n_selected, n_people = rest.select("n_selected", "n_people").sum().row(0)
    others = repr(label(rest["group"][0])) if rest.height == 1 else "the rest"
    return (
        f"This list takes clearly {'fewer' if group['rate'] < n_selected / n_people else 'more'} "
        f"from the group {label(group['group'])!r}: {group['n_selected']:,} of "
        f"{group['n_people']:,}, against {n_selected:,} of {n_people:,} from {others}."
    )


def _cautions(shortlist: Shortlist, *, has_gap: bool) -> Iterator[str]:
    """The gravest first."""
    applicants, people = shortlist.applicants, shortlist.people
    yield from _test_cautions(shortlist)
    if n_unranked := people.height - shortlist.n_ranked:
        yield f"This leaves out {count(n_unranked, 'person')} with no score."
    if not has_gap:
        yield from _group_cautions(shortlist)
    for source in applicants.other_groupings:
        yield f"The groups in {source} were not used, since they give someone a second group."
    chosen = people.filter("selected")
    if n_missed := (chosen["n_tests"] < len(applicants.tests)).sum():
        yield f"Of those chosen, {n_missed:,} missed a test. Only the tests that they took count."
    if repeated := [test.name for test in applicants.tests if (test.n_sittings > 1).any()]:
        yield (
            f"Repeated sittings of {name_some(repeated, 3)} are averaged, and practice may have "
            f"helped. To use only one, give {option('occasion')}."
        )
    if blank := [test.name for test in applicants.tests if test.left_blanks.any()]:
        yield (
            f"Some people left items blank in {name_some(blank, 3)}. If they skipped the hard "
            "ones, they rank too high."
        )
    if len(applicants.tests) == 1 and shortlist.tests["reliability"].has_nulls():
        yield (
            "One total cannot show how precise it is. The chances assume a test of usual quality, "
            "so they are rough. A second test would show more."
        )
    elif shortlist.n_ranked < _FEW_PEOPLE:
        yield "So few people say little about the tests, so the chances are rough."


def _test_cautions(shortlist: Shortlist) -> Iterator[str]:
    tests = shortlist.applicants.tests
    for test in tests:
        if (score := _far_out(test)) is not None:
            yield f"Check the score of {score:g} on {test.name!r}, which is far from all the rest."
    yield from _dominant_pair(shortlist)
    weak = []
    for test in tests if len(tests) > 1 else ():
        found = agreement(test, [other for other in tests if other is not test])
        if found.r < _LITTLE_IN_COMMON:
            weak.append(test.name)
    if len(weak) == len(tests):
        yield (
            "The tests hardly agree, so this ranking may mean little. Check that they measure one "
            "skill, and that a higher score is better on each."
        )
    elif weak:
        yield f"Scores on {name_some(weak, 3)} say little about those on the other tests."
    if noisy := shortlist.tests.filter(pl.col("reliability") < _LOW_RELIABILITY)["test"].to_list():
        yield (
            f"Scores on {name_some(noisy, 3)} differ by little more than luck. If people were "
            "already sifted on them, include those who were turned away."
        )
    for name, why in shortlist.applicants.left_out.items():
        yield f"{name!r} is not used: it {why}."


def _dominant_pair(shortlist: Shortlist) -> Iterator[str]:
    """Scores cannot show whether two tests agree by being good, or by sharing a task's quirks."""
    tests, weights = shortlist.applicants.tests, shortlist.model.weights
    if len(tests) < 3:
        return
    heaviest = np.argsort(-weights)[:3]
    one, other = (tests[at] for at in sorted(heaviest[:2]))
    share = weights[heaviest[:2]].sum()
    takes_nearly_all = share >= _NEARLY_ALL * weights[heaviest].sum()
    if takes_nearly_all and agreement(one, [other]).r >= _CLOSE_AGREEMENT:
        yield (
            f"{one.name!r} and {other.name!r} agree closely, so they get {percent(share)} of the "
            "weight. That assumes that they are separate tests. If they are versions of one task, "
            "the chances are too sure: average the two, or drop one, and run this again."
        )


def _far_out(test: Test) -> float | None:
    """The most extreme of a test's totals, if it may be a slip or a code for no score."""
    scores = test.given[test.taken]
    lower, middle, upper = np.percentile(scores, [25, 50, 75])
    farthest = float(scores[np.abs(scores - middle).argmax()])
    reach = _FAR_OUT * (upper - lower)
    is_far = reach > 0 and not lower - reach <= farthest <= upper + reach
    return farthest if is_far and not test.is_ours else None


def _group_cautions(shortlist: Shortlist) -> Iterator[str]:
    groups = shortlist.groups
    if shortlist.n_selected == shortlist.n_ranked:
        return
    if groups is None or groups.height < 2:
        yield "With no groups to compare, nothing here shows whether the list is fair."
    elif low := groups.filter(note=UNDER_FOUR_FIFTHS).sort("rate")["group"].to_list():
        yield (
            f"People in {name_some(map(label, low), 2)} are chosen at under four fifths of the "
            "highest group's rate. That could be luck, but check."
        )


def _points(shortlist: Shortlist) -> Iterator[str]:
    tests = shortlist.tests.sort("weight", descending=True, maintain_order=True)
    if tests.height == 1:
        yield "With one test, “best” means best at that test on that day."
    else:
        shares = (f"{name!r} {percent(weight)}" for name, weight in tests["test", "weight"].rows())
        yield (
            f"“Best” means best at what the tests have in common. Their weights are "
            f"{', '.join(shares)}."
        )
    if tests.height == 2:
        yield "Two tests cannot show which is the better, except by their standard errors."
    if backwards := tests.filter("lower_is_better")["test"].to_list():
        yield f"A lower score counts as better on {name_some(backwards)}."
    yield "The chances compare these people with each other, and not with any standard."


def sections(shortlist: Shortlist) -> list[Section]:
    tests = (
        "A weight is the test's share of the say, in standard deviations, for someone who took "
        "them all. The correlation is with what the tests share. The reliability is in this group, "
        "from the standard errors, if there are any."
    )
    people = (
        "The composite estimates what the tests share, in standard deviations from this group's "
        "mean. Someone with fewer or less precise scores is drawn towards the mean."
    )
    figures = shortlist.people.drop("advice", "note")
    main: list[Block] = [_chart(shortlist), _list(shortlist)]
    appendix = [
        Section("Tests", [Table("Each test", shortlist.tests, tests, "tests.csv", decimals=2)]),
        Section("Everyone", [Table("The ranking", figures, people, "people.csv")]),
    ]
    if (groups := shortlist.groups) is not None:
        main.append(_rates(shortlist, groups))
        note = (
            "Each rate has Wilson's 95% interval, and its ratio to the highest rate. Each group is "
            "set against the rest by Fisher's exact test, with Holm's adjustment."
        )
        appendix.append(Section("Groups", [Table("Selection rates", groups, note, "groups.csv")]))
    return [Section("The shortlist", main), *appendix]


def _contenders(shortlist: Shortlist) -> pl.DataFrame:
    """The top of the ranking, down to the last person who has a real chance."""
    matters = pl.col("advice").is_not_null() | (pl.col("chance_top") >= _HARDLY_A_CHANCE)
    return shortlist.people.filter(pl.col("rank") <= pl.col("rank").filter(matters).max() + 1)


def _list(shortlist: Shortlist) -> Table:
    chance = pl.col("chance_top").map_elements(_chance, pl.String)
    rows = _contenders(shortlist).select(
        "rank",
        "person",
        pl.col("selected").alias("on the list"),
        chance.alias(f"chance of being in the best {shortlist.n_selected:,}"),
        "advice",
        "note",
    )
    note = (
        f"“Test again” marks a chance of at least {percent(WORTH_A_RETEST)} that one more test "
        "would move the person on or off the list, and anyone on it whose chance is under 50%."
    )
    if rows.height < shortlist.n_ranked:
        note += f" Everyone further down has a chance below {percent(_HARDLY_A_CHANCE)}."
    return Table("Who is chosen", rows, note, "people.csv", most_rows=2 * MOST_ROWS)


def _rates(shortlist: Shortlist, groups: pl.DataFrame) -> Table:
    note = (
        "Like rates do not prove that the tests are fair, and a test with no biased item can still "
        "select unequally."
    )
    if n_ungrouped := shortlist.n_ranked - int(groups["n_people"].sum()):
        note += f" This leaves out {count(n_ungrouped, 'person')} with no group."
    rate = pl.col("rate").mul(100).alias("% chosen")
    shown = groups.select("group", "n_people", pl.col("n_selected").alias("chosen"), rate, "note")
    return Table("How each group fares", shown, note, "groups.csv", decimals=1)


def _chart(shortlist: Shortlist) -> Chart:
    people = _contenders(shortlist)
    people = people[spaced(people.height, _MOST_DOTS)]
    kinds = [
        ("Choose", CHOOSE, BLUE, "o"),
        ("Test again", TEST_AGAIN, ORANGE, "D"),
        ("Not chosen", None, GREY, "."),
    ]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, advice, colour, marker in kinds:
            if (own := people.filter(pl.col("advice").eq_missing(advice))).height:
                chances = 100 * own["chance_top"]
                axes.plot(own["rank"], chances, marker, color=colour, markersize=5, label=name)
        axes.axvline(shortlist.n_selected + 0.5, color=INK, linewidth=1, linestyle="--")
        axes.set(xlabel="Rank", ylabel="Chance (%)", ylim=(-4, 104))
        axes.locator_params(axis="x", integer=True)
        axes.legend(loc="best")

    title = f"Each person's chance of truly being among the best {shortlist.n_selected:,}"
    caption = "Each mark is a person. Those left of the dashed line are on the list."
    if people.height == _MOST_DOTS:
        caption += f" {_MOST_DOTS} people are drawn, at evenly spaced ranks."
    return Chart("chances", title, caption, draw, 2.6)


def _chance(chance: float) -> str:
    """A percentage that never claims certainty."""
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else percent(chance)


PAGE = Page("Shortlist", findings, sections, methods)
