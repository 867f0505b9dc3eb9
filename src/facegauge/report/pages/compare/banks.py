"""The comparison of two banks on the same people."""

from facegauge.measure.compare.banks import Agreement
from facegauge.report.page import Findings, Section
from facegauge.report.pages.compare import agreement
from facegauge.report.palette import BLUE
from facegauge.report.scale_charts import against_identity
from facegauge.words import number

_HEADLINES = {
    "agree": "The two banks agree.",
    "mostly": "The two banks agree on most items.",
    "differ": "The two banks disagree about many items.",
    "unknown": "The two banks are too rough to show whether they agree.",
}


def findings(found: Agreement) -> Findings:
    summary = found.summary
    points = [
        f"Between the two banks, {agreement.on_difficulties(summary)}",
        f"Once the banks are linked, a person's two abilities differ by "
        f"{number(summary['mean_absolute_difference'])} logits on average, against a standard "
        f"error of {number(summary['median_se'])}. They correlate at "
        f"{number(summary['ability_r'], 4)}, but a figure near 1 is automatic and proves little.",
    ]
    cautions = [f"The other bank: {caution}" for caution in found.linking.other.cautions]
    tile = agreement.difficulty_tile("Two banks' difficulties", summary)
    return Findings(_HEADLINES[agreement.verdict(found)], points, cautions, [tile])


def section(found: Agreement) -> Section:
    linking = found.linking
    stretched = f"multiplied by {number(linking.stretch)} and " * (linking.stretch != 1)
    linked = (
        "Each bank puts its zero at its own calibration group, so unlinked scores cannot be "
        f"compared. The other bank's scores were first {stretched}moved by "
        f"{number(linking.shift, signed=True)}. That is a change of scale, and no error in "
        "either bank."
    )
    abilities = against_identity(
        "bank_abilities",
        "Abilities",
        "Each dot is a person, scored twice on their answers to the items that both banks hold.",
        [(found.people.select("ability", "other_ability"), "", "o", BLUE)],
        ("By the bank", "By the other bank, linked"),
    )
    note = "Drift is how much harder the item is in the other bank, in logits."
    return Section(
        "Two banks",
        [
            linked,
            agreement.difficulty_chart("bank_items", found, "In the bank", "In the other, linked"),
            abilities,
            agreement.automatic(found),
            agreement.drift_table(found.items, note, "bank_items.csv"),
        ],
    )
