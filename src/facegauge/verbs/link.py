"""`fg.link`."""

from facegauge.files.bank import bank_bytes, read_bank
from facegauge.files.options import Source
from facegauge.measure import link as measure
from facegauge.report.pages.link import PAGE
from facegauge.verbs.result import Result, earlier


def link(bank: Source, other: Source) -> Result[measure.Linking]:
    """Put `other` on the scale of `bank`, through the items that they share.

    The result has `.bank` (the first bank, with the other's new items added) and `.items` (the
    common items and their drift).
    """
    base, second = (read_bank(earlier(source, "bank")) for source in (bank, other))
    found = measure.link(base, second)
    return Result(
        "link",
        found,
        PAGE,
        [base.origin, second.origin],
        extra_files=lambda: [("bank.json", bank_bytes(found.bank))],
    )
