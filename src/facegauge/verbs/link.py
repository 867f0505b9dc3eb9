"""`fg.link`."""

from facegauge.files.bank import bank_bytes
from facegauge.files.options import Source
from facegauge.measure import link as measure
from facegauge.report.pages.link import PAGE
from facegauge.verbs.bank_inputs import bank_from
from facegauge.verbs.result import Result


def link(bank: Source, other: Source) -> Result[measure.Linking]:
    """Put `other` on the scale of `bank`, through the items that they share.

    The result has `.bank` (the first bank, with the other's new items added) and `.items` (the
    common items and their drift).
    """
    base, second = bank_from(bank), bank_from(other)
    found = measure.link(base, second)
    measure.require_same_items(found)
    return Result(
        "link",
        found,
        PAGE,
        [base.origin, second.origin],
        extra_files=lambda: [("bank.json", bank_bytes(found.bank))],
    )
