"""`fg.link`."""

import polars as pl

from facegauge.data import Bank
from facegauge.files.bank import bank_bytes, read_bank
from facegauge.measure.link import Linking, link_banks, require_same_items
from facegauge.options.measure import LinkOptions
from facegauge.report.pages.link import PAGE
from facegauge.verbs.result import Files, Result, part, table, verb


class LinkResult(Result[Linking]):
    page = PAGE
    bank: Bank = part()
    items: pl.DataFrame = table()

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "bank.json", bank_bytes(self.bank)


@verb(LinkOptions)
def link(options: LinkOptions) -> LinkResult:
    base, other = read_bank(options.bank), read_bank(options.other)
    linking = link_banks(base, other)
    require_same_items(linking)
    return LinkResult(linking, options, [base.origin, other.origin])
