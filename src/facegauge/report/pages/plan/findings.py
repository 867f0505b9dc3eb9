"""What a study needs, in plain words."""

from collections.abc import Iterator

from facegauge.measure.plan.analysis import Plan
from facegauge.options.measure import MOST_PLANNED_ITEMS, MOST_PLANNED_PEOPLE
from facegauge.report.page import Findings, Tile
from facegauge.words import count, number, percent

# New items are suggested where they would cut the length to less than this share.
_WORTH_SAYING = 0.9


def findings(plan: Plan) -> Findings:
    leads = [*_pass_mark(plan), _group(plan)]
    points = [*leads[1:], *_settled_group(plan), _person(plan), *_adaptive(plan), *_terms(plan)]
    return Findings(leads[0], points, [*plan.bank.cautions, *_cautions(plan)], _tiles(plan))


def _change(plan: Plan) -> str:
    gain = plan.options.gain
    return f"{'gain' if gain > 0 else 'decline'} of {number(abs(gain))} logit"


def _items(n: int | None) -> str:
    return f"more than {MOST_PLANNED_ITEMS:,} items" if n is None else count(n, "item")


def _people(n: int | None) -> str:
    return f"more than {MOST_PLANNED_PEOPLE:,} people" if n is None else count(n, "person")


def _chance(share: float) -> str:
    return "over 99%" if share > 0.99 else percent(share)


def _group(plan: Plan) -> str:
    found = plan.summary
    return (
        f"To show a group's mean {_change(plan)} on forms of {_items(plan.length)}, test "
        f"{_people(found['people_per_group'])} and as many controls. With no control group, "
        f"{_people(found['people_alone'])} would do, but practice could then pass for training."
    )


def _pass_mark(plan: Plan) -> Iterator[str]:
    found, options = plan.summary, plan.options
    if options.pass_mark is None:
        return
    yield (
        f"A pass mark of {number(options.pass_mark)} needs {_items(found['items_for_pass_mark'])} "
        f"to give a verdict to {percent(options.power)} of the people who are "
        f"{number(options.margin)} logit above or below it."
    )
    text = (
        f"With the best {_items(plan.length)} for that mark, {percent(found['pass_mark_power'])} "
        f"of them get one on the harder side, and {percent(found['share_undecided'])} of all "
        "takers are undecided."
    )
    ideal = found["ideal_items_for_pass_mark"]
    if ideal is not None and ideal < _WORTH_SAYING * (
        found["items_for_pass_mark"] or MOST_PLANNED_ITEMS
    ):
        text += f" If every item's difficulty were near the mark, {ideal:,} would be enough."
    yield text


def _settled_group(plan: Plan) -> Iterator[str]:
    found = plan.summary
    if plan.options.people is not None:
        yield (
            f"With {_people(plan.options.people)} and as many controls, the chance of showing it "
            f"is {_chance(found['power_with_control'])}; {percent(plan.options.power)} takes "
            f"forms of {_items(found['items_with_control'])}. With no controls it is "
            f"{_chance(found['power_alone'])}, and takes {_items(found['items_alone'])}."
        )


def _person(plan: Plan) -> str:
    found, power = plan.summary, percent(plan.options.power)
    needed = f"Reaching {power} takes forms of {_items(found['items_for_person'])}."
    if found["items_for_person"] is None:
        needed = f"No practical length reaches {power}."
        if plan.limited_by_days:
            needed = f"No length reaches {power}, because people vary too much from day to day."
    if found["person_gain"] is not None:
        size = number(found["person_gain"])
        needed += f" On {_items(plan.length)}, a change of {size} logits is detected that often."
    return (
        f"One person's {_change(plan)} would be detected {percent(found['person_power'])} of the "
        f"time. {needed}"
    )


def _adaptive(plan: Plan) -> Iterator[str]:
    lengths = plan.summary.get("adaptive_items")
    if lengths is not None:
        yield (
            f"In simulation, an adaptive test matches the precision of {plan.length:,} random "
            f"items with about {lengths['average']:.0f} for average people and "
            f"{lengths['expert']:.0f} for experts."
        )
    if settling := plan.summary.get("adaptive_items_for_pass_mark"):
        yield (
            f"An adaptive test of at most {_items(plan.length)}, which stops once the pass mark is "
            f"settled, averages {settling:.0f}."
        )


def _terms(plan: Plan) -> Iterator[str]:
    mean, gain = plan.mean, plan.options.gain
    start, end = (plan.usable.probability(at).mean() for at in (mean, mean + gain))
    yield (
        f"A {_change(plan)} takes an average person from {percent(start)} to {percent(end)} right. "
        f"The plan is for {percent(plan.options.power)} power, forms given in both orders, and "
        f"day-to-day variation with an SD of {number(plan.occasion_sd)}."
    )


def _cautions(plan: Plan) -> Iterator[str]:
    found, usable = plan.summary, len(plan.usable)
    if plan.typical:
        yield (
            "No bank was given, so these figures are for items and people spread like the triad "
            "paper's. Plan again once your own items are calibrated."
        )
    else:
        retest = ("n_items", "items_for_person", "items_alone", "items_with_control")
        needs = [2 * (found.get(key) or 0) for key in retest]
        if max(*needs, found.get("items_for_pass_mark") or 0) > usable:
            yield (
                f"The bank has {count(usable, 'usable item')}, and a retest needs two forms. "
                "Figures for longer tests suppose that you add more items like these."
            )
    if backwards := len(plan.bank.items) - usable:
        yield f"Left out for having a negative slope: {count(backwards, 'item')}."


def _tiles(plan: Plan) -> list[Tile]:
    found, forms = plan.summary, f"on {_items(plan.length)}"
    tiles = [
        Tile("People per group", number(found["people_per_group"], 0), forms),
        Tile("Smallest detectable change", number(found["smallest_detectable"]), "for one person"),
        Tile("Standard error", number(found["se"]), forms),
    ]
    if plan.options.pass_mark is not None:
        items = number(found["items_for_pass_mark"], 0)
        tiles.insert(0, Tile("Items for the pass mark", items, "aimed at the mark"))
    return tiles
