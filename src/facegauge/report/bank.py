"""What every result that rests on a bank says of that bank."""

from dataclasses import replace

from facegauge.data import Bank
from facegauge.data.bank import FEW_PEOPLE
from facegauge.report.page import Findings
from facegauge.words import count


def on_bank(bank: Bank, findings: Findings) -> Findings:
    """The findings, led by whatever is wrong with the bank."""
    size, points = f"was calibrated on {count(bank.n_people, 'person')}", list(findings.points)
    lead = ""
    if bank.misfit:
        lead = f"Treat this with care: the bank {size}, and its model does not fit their answers. "
    elif 0 < bank.n_people < 2 * FEW_PEOPLE[bank.model]:
        lead = f"The bank is rough: it {size}. "
    elif bank.n_people:
        fit = "its fit was not checked" if bank.misfit is None else "no misfit was found"
        points.append(f"The bank {size}, and {fit}.")
    cautions = list(dict.fromkeys([*bank.warnings, *findings.cautions]))
    return replace(findings, headline=lead + findings.headline, points=points, cautions=cautions)
