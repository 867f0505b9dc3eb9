"""The report of `route`."""

from collections.abc import Iterator

import polars as pl

from facegauge import words
from facegauge.casework.item_groups.report import item_group_sections, with_item_groups
from facegauge.casework.partnership_report import by_note, chosen_items, items_used, listed
from facegauge.casework.ratios_report import (
    SCOPE,
    bounds_sentence,
    impossible_calls,
    ratio_sections,
)
from facegauge.casework.route.analysis import Outcome, Staffing
from facegauge.casework.route.comparison_report import comparison_section, with_comparison
from facegauge.casework.route.methods import methods
from facegauge.casework.route.trials import ROUTING
from facegauge.report.omissions import CANNOT_TELL, omission_points
from facegauge.report.page import Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION
from facegauge.spelling import option
from facegauge.stats.fusion import NOBODY

_MARKS = (("o", GREY), ("s", SKY), ("D", ORANGE), ("^", GREEN), ("v", VERMILION), ("P", PURPLE))
#: A caution is given if routing spends less than this share of its budget. A judgment.
_SHORT_OF_BUDGET = 0.95
#: A caution is given if more than this share of cases lack a second opinion. A judgment.
_OFTEN_UNSETTLED = 0.05
#: Among fewer impostors than this, counts would hide how the ways differ. A judgment.
_FEWEST_COUNTED = 20


#: How a sentence names each of the usual ways.
_IN_A_SENTENCE = {
    "one person": "One person on each case",
    "random pairs": "Two people on each case",
    "two and an arbiter": "Two people with an arbiter",
}


def findings(staffing: Staffing) -> Findings:
    overall = Findings(
        " ".join(_headline(staffing)),
        [*_against_the_paper(staffing), *_points(staffing)],
        list(_cautions(staffing)),
        next_step=_next_step(staffing),
    )
    if staffing.comparison:
        overall = with_comparison(overall, staffing.comparison)
    return with_item_groups(overall, staffing.item_groups, staffing.options.base_rate)


def _headline(staffing: Staffing) -> Iterator[str]:
    """What the policy does to impostors, to true matches and to staff time, beside today's way."""
    if models := staffing.policy.chosen_by:
        yield chosen_items(models, "what weight a machine deserves")
    chosen, present, impostors = staffing.chosen, staffing.present, staffing.share_impostors
    caught, referred, rejected, cost = _in_counts(staffing, chosen)
    fewest = _caught(staffing, 1 - staffing.false_match_rate(chosen).upper)
    of_all = "" if _has_few_impostors(staffing) else f" {_count(staffing, impostors)}"
    if chosen.looks > 1:
        yield "This policy asks another person only while a case is unclear."
    yield (
        f"In {words.count(staffing.options.n_cases, 'case')}, the policy should catch about "
        f"{caught} of{of_all} impostors (perhaps only {fewest}), needlessly refer {referred} true "
        f"matches and wrongly reject {rejected}, in {cost}."
    )
    if present:
        caught, referred, rejected, cost = _in_counts(staffing, present)
        way = _IN_A_SENTENCE[present.name]
        if staffing.partners:
            way += ", with the same machine,"
        yield f"{way} would catch {caught}, refer {referred} and reject {rejected}, in {cost}."
    if share := chosen.without_look:
        yield f"The machine calls {words.percent(share)} of cases, with no human look."
    yield from impossible_calls(staffing.ratios.held_out.bounds, staffing.options.base_rate)


def _in_counts(staffing: Staffing, outcome: Outcome) -> tuple[str, str, str, str]:
    """The impostors caught, the true matches referred and rejected, and the staff time."""
    options = staffing.options
    cost = f"{_count(staffing, outcome.looks)} looks"
    if options.minutes:
        cost = f"{_count(staffing, outcome.looks * options.minutes / 60)} hours"
    caught = _caught(staffing, 1 - outcome.false_matches.value / staffing.share_impostors)
    referred, rejected = outcome.needless_referrals, outcome.misses
    return caught, _count(staffing, referred), _count(staffing, rejected), cost


def _has_few_impostors(staffing: Staffing) -> bool:
    return staffing.share_impostors * staffing.options.n_cases < _FEWEST_COUNTED


def _caught(staffing: Staffing, share: float) -> str:
    """This share of the impostors as a count, or as a percentage if there are too few to count."""
    if _has_few_impostors(staffing):
        return words.percent(share, 1)
    return _count(staffing, share * staffing.share_impostors)


def _next_step(staffing: Staffing) -> str:
    if staffing.policy.chosen_by:
        return "Test on ordinary cases, which no model chose, before you use this policy."
    if staffing.present is None:
        return "Too few people rated the same items to try your present way. Test more of them."
    verdict = staffing.gain(staffing.chosen, staffing.present).verdict
    if verdict == "better":
        return "The policy is clearly more accurate overall, so open a queue of cases with it."
    if verdict == "worse":
        return "The policy is less accurate overall. Use it only to save time, or allow more looks."
    return (
        "This test cannot show which is more accurate overall. Choose by the table, or test more."
    )


def _against_the_paper(staffing: Staffing) -> Iterator[str]:
    """The policy's wrong calls, and how they compare with those of the paper's pairs."""
    wrong, gain = staffing.interval(staffing.chosen), staffing.gain(staffing.chosen)
    yield (
        f"Among {_cases(staffing)}, routing should make about {_count(staffing, wrong.value)} "
        f"wrong calls (95% interval {_count(staffing, wrong.lower)} to "
        f"{_count(staffing, wrong.upper)}), at {staffing.chosen.looks:.1f} looks a case. This one "
        "figure, by which ways are compared overall, counts a referral as half a wrong call."
    )
    if staffing.paper:
        papers_rate = staffing.paper.wrong_calls.value
        means = "at 2 looks and with the same machine" if staffing.partners else "at 2 looks"
        paper = f"The paper's best pairs, {means}, make {_count(staffing, papers_rate)}"
        if gain.verdict == "better":
            yield f"{paper}, so routing makes {words.percent(gain.value / papers_rate)} fewer."
        elif gain.verdict == "worse":
            yield f"{paper}, which is fewer."
        else:
            yield f"{paper}; this test is too short to tell the two apart."


def _points(staffing: Staffing) -> Iterator[str]:
    if looks := staffing.summary["looks_to_match_paper"]:
        yield f"Routing does as well as the paper's pairs at about {looks:.1f} looks a case."
    yield _loads(staffing)
    yield f"{bounds_sentence(*staffing.trials.ratios.bounds, bool(staffing.comparison))} {SCOPE}"
    yield from omission_points(staffing.panel.omissions, "They were left out", CANNOT_TELL)


def _loads(staffing: Staffing) -> str:
    """How the work is shared out, in words."""
    n_working = int((staffing.people["load"] > 0).sum())
    largest = staffing.summary["max_load"]
    if largest >= 1.005:
        available = words.count(staffing.summary["n_people"], "person")
        return (
            f"The most skilled {n_working:,} of {available} do the work, each up to {largest:.3g} "
            "times an even share."
        )
    text = f"The work is shared evenly among {words.count(n_working, 'person')}."
    if n_working > 4:
        text += f" To lean on the most skilled, raise {option('max_load')}."
    return text


def _cautions(staffing: Staffing) -> Iterator[str]:
    options = staffing.options
    is_unavailable = pl.col("person").is_in(list(staffing.roster.unavailable))
    yield from by_note(staffing.people.filter(is_unavailable), "Never asked")
    scale = staffing.policy.scale
    if not scale.is_middle_known and (scale.whole or options.two_to_identify):
        yield (
            "Nothing says where the middle of the scale is, so a rating near it counts as no "
            f"conclusion, and more are referred. Give the scale's ends with {option('scale')}."
        )
    if staffing.chosen.looks < _SHORT_OF_BUDGET * options.looks:
        yield (
            f"The budget of {options.looks:g} looks a case is not used up. Cases become clear or "
            "run out of people, or the next stricter rule would overspend."
        )
    if (unsettled := staffing.chosen.unsettled) > _OFTEN_UNSETTLED:
        remedy = f"To ask more people, raise {option('looks')}."
        if options.looks >= (staffing.trials.staff.site != NOBODY).sum():
            remedy = "The budget already lets everyone look, so it would take more staff."
        yield (
            f"{words.percent(unsettled)} of cases are referred for want of a second opinion that "
            f"settles them. {remedy}"
        )
    n_compared, n_items = len(staffing.compared_items), len(staffing.panel.same)
    if n_compared < n_items:
        yield (
            f"The figures rest on the {n_compared:,} of {words.count(n_items, 'item')} that enough "
            "people rated for every way of working to be tried. Those may be the easier ones."
        )
    if staffing.partners:
        yield from listed(staffing.partners.unscored, "Left out for want of a machine score: {}.")
        yield from items_used(staffing.partners)


def sections(staffing: Staffing) -> list[Section]:
    method = (
        "Every figure is held out: a few items were set aside in turn, everything was learnt "
        "without them, and they were then run as cases. Intervals allow for the luck of which "
        "items were in the test. They hold for these people, on cases like the test's."
    )
    note = (
        "Skill is how far apart a person's ratings of same and of different pairs lie, in standard "
        "deviations, as the model of the raters estimates it. A load of 1 is an even share of the "
        "site's looks."
    )
    people = Table("People", staffing.people, note, "people.csv", decimals=2)
    return [
        *([comparison_section(staffing.comparison)] if staffing.comparison else []),
        Section("Each way of working", [_choices_chart(staffing), _choices_table(staffing)]),
        Section(
            "Errors against cost", [_cost_chart(staffing), _strategies_table(staffing), method]
        ),
        Section("Who does the work", [people]),
        *item_group_sections(staffing.item_groups),
        *ratio_sections(staffing.ratios),
    ]


def _cases(staffing: Staffing) -> str:
    """The cases that the counts are among, such as "1,000 cases, half of them true matches"."""
    options = staffing.options
    matches = f"{100 * options.base_rate:g}%" if options.base_rate else "half"
    return f"{words.count(options.n_cases, 'case')}, {matches} of them true matches"


def _count(staffing: Staffing, per_case: float) -> str:
    """A figure for one case, as a count among the stated cases. Below 10 it has a decimal."""
    count = per_case * staffing.options.n_cases
    return words.number(count, 1 if count < 10 else 0).removesuffix(".0")


def _choices(staffing: Staffing) -> dict[str, Outcome]:
    """The usual ways of working and routing at each budget, under their names in the report."""
    choices = {}
    for outcome in staffing.outcomes:
        if outcome is staffing.chosen:
            choices["This policy"] = outcome
        elif outcome.budget:
            choices[f"A policy with {outcome.looks:.1f} looks a case"] = outcome
        elif outcome.name in _IN_A_SENTENCE:
            choices[_IN_A_SENTENCE[outcome.name]] = outcome
    return choices


def _choices_table(staffing: Staffing) -> Table:
    rows = [(name, *_in_counts(staffing, way)) for name, way in _choices(staffing).items()]
    headers = ["way of working", "impostors caught", "needless referrals", "wrongly rejected"]
    frame = pl.DataFrame(rows, [*headers, "staff time"], orient="row")
    note = (
        f"Among {_cases(staffing)}. An impostor is caught if the case is called different or "
        "referred. A look is one person's turn at one case; staff time leaves out the referrals."
    )
    return Table("What each way would give", frame, note)


def _choices_chart(staffing: Staffing) -> Chart:
    ways = {
        name: way
        for name, way in _choices(staffing).items()
        if way is staffing.chosen or not way.budget
    }
    n_cases, minutes = staffing.options.n_cases, staffing.options.minutes
    panels = {
        "Impostors let through": [way.false_matches.value for way in ways.values()],
        "Needless referrals": [way.needless_referrals for way in ways.values()],
        "Wrongly rejected": [way.misses for way in ways.values()],
        "Hours" if minutes else "Looks": [
            way.looks * (minutes or 60) / 60 for way in ways.values()
        ],
    }

    def draw(figure: Figure) -> None:
        colours = [BLUE if way is staffing.chosen else GREY for way in ways.values()]
        all_axes = figure.subplots(1, len(panels), sharey=True)
        for axes, (title, rates) in zip(all_axes, panels.items(), strict=True):
            bars = axes.barh(list(ways), [n_cases * rate for rate in rates], color=colours)
            axes.bar_label(bars, [_count(staffing, rate) for rate in rates], padding=3)
            axes.set(title=title, xticks=[], xlim=(0, 1.45 * n_cases * max(rates) or 1))
            axes.grid(visible=False)
            axes.spines["bottom"].set_visible(False)
        all_axes[0].invert_yaxis()

    caption = (
        f"Shorter is better. These are estimates from a test of {len(staffing.panel.same):,} items."
    )
    title = f"In {words.count(n_cases, 'case')}"
    return Chart("ways_of_working", title, caption, draw, height=0.6 + 0.36 * len(ways))


def _strategies_table(staffing: Staffing) -> Table:
    """Each way of working, with large counts rounded and each interval in one column."""
    table = staffing.strategies
    decimals = 1 if table["upper"].to_numpy().max() < 20 else 0

    def counts(name: str) -> pl.Series:
        column = table[name]
        return column if column.to_numpy().max() < 10 else column.round().cast(pl.Int64)

    def intervals(lower: str, upper: str) -> pl.Series:
        ends = table[lower, upper].iter_rows()
        spans = [None if low is None else words.span(low, high, decimals) for low, high in ends]
        return pl.Series(spans, dtype=pl.String)

    budget = "budget " + pl.col("budget").cast(pl.String).str.strip_suffix(".0")
    shown = table.select(
        pl.concat_str("strategy", budget, separator=", ", ignore_nulls=True).alias(
            "way of working"
        ),
        pl.col("looks").alias("looks a case"),
        pl.col("^hours$").round().cast(pl.Int64),
        *map(counts, ("false_matches", "misses", "referrals", "wrong_calls")),
        intervals("lower", "upper").alias("95% interval"),
        intervals("fewer_lower", "fewer_upper").alias("fewer than the paper's pairs"),
    )
    note = (
        f"Among {_cases(staffing)}. Wrong calls are false matches, misses and half of the "
        "referrals. Ways that use plain ratings get the best cut-off that the other items suggest."
    )
    if staffing.partners:
        note += " Every way of working has the machine's score."
    if staffing.options.base_rate:
        note += " A case is referred if its evidence does not outweigh the base rate."
    return Table("Wrong calls overall", shown, note, "strategies.csv", decimals=2)


def _cost_chart(staffing: Staffing) -> Chart:
    def draw(figure: Figure) -> None:
        axes, table, options = figure.subplots(), staffing.strategies, staffing.options
        routed = table.filter(strategy=ROUTING)
        axes.fill_between(
            routed["looks"], routed["lower"], routed["upper"], color=BLUE, alpha=0.12, linewidth=0
        )
        axes.plot(routed["looks"], routed["wrong_calls"], ".-", color=BLUE, label=ROUTING)
        x, y = routed.filter(budget=options.looks)["looks", "wrong_calls"].row(0)
        axes.plot(x, y, "o", color=INK, fillstyle="none", markersize=12, label="this policy")
        # Ways that cost the same stand a little apart, so that their intervals can be seen.
        nudge = (pl.int_range(pl.len()) - (pl.len() - 1) / 2).over(pl.col("looks").round(2))
        others = table.filter(pl.col("strategy") != ROUTING).with_columns(nudge=nudge)
        for row, (mark, colour) in zip(others.iter_rows(named=True), _MARKS, strict=False):
            x = row["looks"] + 0.05 * row["nudge"]
            axes.plot([x, x], [row["lower"], row["upper"]], color=colour, linewidth=1.2)
            axes.plot(x, row["wrong_calls"], mark, color=colour, label=row["strategy"])
        y_label = f"Wrong calls in {options.n_cases:,} cases"
        axes.set(xlabel="Staff time: looks a case", ylabel=y_label, ylim=(0, None))
        figure.legend(loc="outside right upper")

    return Chart(
        "errors_against_cost",
        "Wrong calls against staff time",
        "Lower and further left is better. The band and the bars are 95% intervals. All ways met "
        "the same items, so their differences are surer than these suggest: see the table.",
        draw,
        height=3.8,
    )


PAGE = Page("Staffing the casework", findings, sections, methods)
