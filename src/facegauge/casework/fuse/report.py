"""The report of `fuse`."""

from math import isnan

import numpy as np
import polars as pl

from facegauge import words
from facegauge.casework import partnership_report as shared
from facegauge.casework.fuse.analysis import Fusion
from facegauge.casework.fuse.choice import KEPT_WEIGHT
from facegauge.casework.fuse.methods import methods
from facegauge.casework.item_groups.report import item_group_sections, with_item_groups
from facegauge.casework.panel import is_named
from facegauge.casework.partnership_report import format_auc, listed, scatter
from facegauge.casework.performance import HELD_OUT, MACHINE_ALONE
from facegauge.casework.ratios_report import ratio_sections
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREEN, GREY, INK, ORANGE, PURPLE


def findings(fusion: Fusion) -> Findings:
    summary, performance, choosers = fusion.summary, fusion.performance, fusion.partners.choosers
    noun = "machines" if fusion.machines.height > 1 else "machine"
    headline = shared.held_out_headline(
        performance,
        subject=f"a person with the {noun}",
        rival=MACHINE_ALONE,
        rival_name=f"the {noun} alone",
        cases="such items" if choosers else "new cases",
    )
    points = list(shared.held_out_points(performance, fusion.people["held_out_auc"]))
    if choosers:
        headline = f"{shared.chosen_items(choosers, 'what weight a machine deserves')} {headline}"
    else:
        headline = f"{_say_of_machine(fusion, noun)} {headline}"
        no_weight = listed(summary["no_weight"], "The ratings of {} carry no weight.")
        points = [*no_weight, *points, _method(fusion)]
    if fusion.machines.height > 1:
        best = fusion.machines.sort("auc").row(-1, named=True)
        points.append(
            f"The {fusion.machines.height} machines are combined into one score. The best of them "
            f"alone, {best['machine']!r}, has an AUC of {format_auc(best['auc'])}."
        )
    points += shared.items_used(fusion.partners)
    cautions = listed(summary["left_out"], "Left out, because they have no AUC: {}.")
    cautions += listed(summary["unscored_items"], "Left out for want of a machine score: {}.")
    if not all(map(is_named, fusion.partners.machines)):
        cautions += listed(
            choosers,
            "If the scores are those of {}, the result is void. Name the machine in a 'model' "
            "column to have this checked.",
        )
    overall = Findings(headline, points, cautions, next_step=_next_step(fusion, noun))
    return with_item_groups(overall, fusion.item_groups)


def _say_of_machine(fusion: Fusion, noun: str) -> str:
    says = 1 - fusion.people["weight"].drop_nulls().to_numpy()
    least, most = words.percent(says.min()), words.percent(says.max())
    if least == most:
        return f"Give the {noun} {most} of the say."
    return (
        f"Give the {noun} about {words.percent(says.mean())} of the say: from {least} to {most}, "
        "according to each person's skill."
    )


def _next_step(fusion: Fusion, noun: str) -> str:
    if fusion.partners.choosers:
        return "To set weights for casework, test on ordinary cases that no model chose."
    if isnan(fusion.performance.expected.value):
        return "Give a longer test before you rely on these shares."
    if fusion.performance.gains[MACHINE_ALONE].verdict == "worse":
        return f"On cases like these, rely on the {noun}, and ask people only where you must."
    how = f"Open a queue of cases with these shares. People rate without seeing the {noun}."
    if fusion.performance.gains[MACHINE_ALONE].verdict == "better":
        return how
    return f"{how} To learn whether people add anything, give a longer test."


def sections(fusion: Fusion) -> list[Section]:
    note = (
        "The weight is the person's share of the score. Gap, generic AUC (a plain average with "
        "the machine), benefit and threshold are the paper's, in sample."
    )
    tables = [Table("People", fusion.people, note, "people.csv")]
    if fusion.machines.height > 1:
        tables.append(Table("Machines", fusion.machines.drop("weight")))
    new_cases = shared.held_out_blocks(fusion.performance, len(fusion.validation.folds))
    new_cases.append(_weights_chart(fusion))
    if fusion.referrals is not None:
        new_cases.append(_referrals_chart(fusion.referrals))
    threshold: list[Block] = [_threshold_rule(fusion), _zone_chart(fusion), _sweep_chart(fusion)]
    names = {"alone": "A person alone", MACHINE_ALONE: "The machine alone", HELD_OUT: "Together"}
    chart = shared.wrong_calls_chart(fusion.performance, names)
    return [
        Section("Each person's say", [*chart, _table_of_say(fusion)]),
        Section("Weights and AUCs", tables),
        Section("On items like these" if fusion.partners.choosers else "On new cases", new_cases),
        *item_group_sections(fusion.item_groups),
        *ratio_sections(fusion.ratios),
        Section("The paper's threshold rule", threshold),
        *shared.paper_sections(fusion.proximal_rule, "person and machine", fusion.systems),
    ]


def _table_of_say(fusion: Fusion) -> Table:
    percent = (100 * pl.col("weight")).round().cast(pl.Int64)
    shown = fusion.people.sort(
        "weight", descending=True, nulls_last=True, maintain_order=True
    ).select(
        "person",
        pl.format("{}%", percent).alias("their say"),
        pl.format("{}%", 100 - percent).alias("the machine's say"),
        "note",
    )
    note = "How much each counts in the score of a case that the person has rated."
    return Table("Each person's say", shown, note, "people.csv")


def _method(fusion: Fusion) -> str:
    """How people and the machine share the score, in words."""
    if fusion.options.method == "threshold":
        if fusion.options.keep_person:
            return "Everyone is averaged with the machine, to keep a person in every decision."
        return _threshold_rule(fusion)
    weights = fusion.people["weight"].drop_nulls().to_numpy()
    text = (
        f"People get {words.percent(weights.min())} to {words.percent(weights.max())} of the say, "
        "according to their skill; the machine gets the rest."
    )
    if fusion.options.keep_person:
        text += f" Nobody gets less than {words.percent(KEPT_WEIGHT)}."
    return text


def _threshold_rule(fusion: Fusion) -> str:
    """Whom the paper's rule averages with the machine, and what that gives, in words."""
    summary = fusion.summary
    generic = f"Averaging everyone with it gives {format_auc(summary['generic_auc'])} in sample"
    if isnan(summary["threshold"]):
        return f"The paper's rule leaves every decision to the machine. {generic}."
    gap = format_auc(summary["threshold"])
    near = f"within {gap} of" if fusion.options.gap == "absolute" else f"at most {gap} below"
    return (
        f"The paper's rule averages {summary['n_within_threshold']:,} of "
        f"{words.count(summary['n_people'], 'person')} with the machine: those whose AUC is {near} "
        f"the machine's. {generic}, and the rule gives {format_auc(summary['intelligent_auc'])}."
    )


def _weights_chart(fusion: Fusion) -> Chart:
    def draw(figure: Figure) -> None:
        axes, people = figure.subplots(), fusion.people.drop_nulls("auc")
        scatter(axes, people["auc"].to_numpy(), people["weight"].to_numpy(), color=BLUE)
        axes.axvline(fusion.summary["machine_auc"], color=PURPLE, linestyle="--", label="machine")
        axes.set(xlabel="Own AUC", ylabel="Person's weight", ylim=(-0.04, 1.04))
        figure.legend(loc="outside upper right")

    caption = "One dot for each person. The machine has the rest of the weight."
    return Chart("weights", "Each person's say", caption, draw, height=3.0, half=True)


def _referrals_chart(referrals: pl.DataFrame) -> Chart:
    def draw(figure: Figure) -> None:
        axes, percent = figure.subplots(), referrals * 100
        x = percent["referred"]
        axes.plot(x, percent["fused_accuracy"], color=BLUE, label="person with machine")
        axes.plot(x, percent["person_accuracy"], "--", color=ORANGE, label="person overrules")
        axes.set(xlabel="Cases referred to a person (%)", ylabel="Right calls on new cases (%)")
        axes.legend()

    return Chart(
        "referrals",
        "Accuracy against the share of cases referred",
        "The machine refers the cases that it is least sure of, and decides the rest. Both kinds "
        "of case count equally. A step of one or two items is noise.",
        draw,
        height=3.0,
        half=True,
    )


def _zone_chart(fusion: Fusion) -> Chart:
    rule = fusion.threshold_rule

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        if rule.critical_zone:
            axes.axvspan(0, rule.critical_zone, color=GREEN, alpha=0.15, linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.9)
        scatter(axes, rule.machine_lead, fusion.proximal_rule.dyads.benefit, color=BLUE)
        axes.set(xlabel="Machine's AUC less the person's", ylabel=shared.BENEFIT_AXIS)

    zone = "No zone is shaded, since nobody less accurate than the machine was seen to improve it."
    if rule.critical_zone:
        zone = "People in the shaded zone trail the machine, yet on the whole they improve it."
    return Chart(
        "critical_zone",
        "The critical fusion zone, in sample",
        f"{zone} People left of zero are more accurate than it.",
        draw,
        height=3.2,
        half=True,
    )


def _sweep_chart(fusion: Fusion) -> Chart:
    def draw(figure: Figure) -> None:
        axes, rule = figure.subplots(), fusion.threshold_rule
        axes.step(rule.sweep["threshold"], rule.sweep["auc"], where="post", color=BLUE)
        alone = float(np.mean(rule.machine_auc))
        axes.axhline(alone, color=PURPLE, linestyle="--", label="machine alone")
        if not isnan(rule.threshold):
            axes.axvline(rule.threshold, color=INK, linewidth=1, label="best threshold")
        axes.set(xlabel="Largest gap that is still fused", ylabel="Mean AUC of the system")
        figure.legend(loc="outside upper right", ncols=2)

    return Chart(
        "threshold_sweep",
        "The threshold sweep, in sample",
        "People beyond the threshold leave the decision to the machine. At the right-hand end "
        "everyone is fused.",
        draw,
        height=3.2,
        half=True,
    )


PAGE = Page("Working with a machine", findings, sections, methods)
