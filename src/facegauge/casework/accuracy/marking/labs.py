"""Each lab's own report, with its people by name and the other labs only as codes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.casework.accuracy.error_rates import RATES
from facegauge.casework.accuracy.marking import report
from facegauge.casework.accuracy.marking.analysis import DIFFERENT, NEITHER, SAME
from facegauge.casework.accuracy.marking.methods import of_marking
from facegauge.casework.accuracy.marking.others import FEWEST_SHOWN, Others
from facegauge.core.ids import pick
from facegauge.errors import name_some
from facegauge.io.output import file_name
from facegauge.progress import track
from facegauge.report import particulars
from facegauge.report.methods import Methods
from facegauge.report.page import Block, Section, Table
from facegauge.stats.arrays import Bools, Ints
from facegauge.stats.roc import share
from facegauge.words import count

_CODES = (
    "Other labs are numbered in the order of their figures, in this report only. Labs of fewer "
    f"than {FEWEST_SHOWN} people share one number, or are left out if they are still too few. "
    "Differences between such small groups may well be luck."
)
_TOO_FEW = "No other lab is shown, because so few people could be picked out."


def named_labs(others: Others) -> list[str]:
    """Those that get a report, which none does if everyone is in one."""
    return [lab for lab in others.rows_by_lab if lab] if len(others.rows_by_lab) > 1 else []


def lab_files(others: Others) -> Iterator[tuple[str, bytes]]:
    """Each lab's report, as (path, content)."""
    labs = named_labs(others)
    file_names: set[str] = set()
    for lab in track(labs, "Writing labs' reports", len(labs)):
        yield f"labs/{file_name(lab, file_names, 'lab')}.html", _lab_html(others, lab).encode()


def lab_points(others: Others) -> Iterator[str]:
    """What the organiser is told of those reports."""
    if labs := named_labs(others):
        text = (
            f"Each of {count(len(labs), 'group')} has a report of its own, under labs, which names "
            "nobody from another. Send each only once: two versions differ by whoever was added."
        )
        if any(len(others.outside(lab)) == 1 for lab in labs):
            text += " A lab that sees just one other code may guess whose it is."
        yield text


def lab_cautions(others: Others) -> Iterator[str]:
    """For the organiser alone, since it names people of no lab."""
    if named_labs(others) and (rows := others.rows_by_lab.get("")) is not None:
        names = name_some(pick(others.marking.ratings.people, rows))
        yield (
            f"No lab's report includes {names}, whose group is blank. Fill it in before you send "
            "the reports."
        )


def _lab_html(others: Others, lab: str) -> str:
    """It is made from the lab's own rows and `Others.outside`, and from nothing else."""
    from facegauge.report.render import report_html

    whole, outside = others.marking, others.outside(lab)
    own = whole.of_rows(others.rows_by_lab[lab], sum(outside, whole.elsewhere))
    own = replace(own, ratings=own.ratings.changed(groups=None))
    comparison: Block = _TOO_FEW
    if outside:
        table = _beside_the_others(own.counts - own.elsewhere, outside, own.same)
        comparison = Table("This lab beside the others", table, _CODES, shares=RATES)
    results = report.in_view(own)
    answers = own.answers.filter(pl.col("outcome") != "right").drop("same", "conclusion")
    sections = [
        replace(results, blocks=[*results.blocks, comparison]),
        *report.appendix(own),
        Section("Errors", [Table("Each answer that was not right", answers, most_rows=5_000)]),
    ]
    origin, sittings = own.ratings.origin, []
    if origin.particulars is not None:
        sittings = origin.particulars.filter(pl.col("person").is_in(own.ratings.people)).to_dicts()
    # A file's name may hold other labs' names, so it does not stand in for the test's.
    about = particulars.of_sittings(sittings, "")
    about |= particulars.of_scoring(None, report.criteria_of(own))
    findings = replace(report.opening(own), cautions=list(report.cautions(own)))
    title, methods = f"Proficiency test: {lab}", Methods.of("accuracy", of_marking(own))
    return report_html(title, findings, sections, particulars=about, methods=methods)


def _beside_the_others(own: Ints, outside: list[Ints], same: Bools) -> pl.DataFrame:
    """A code follows from the figures beside it alone, so it can say nothing more than they do.

    There are no head counts, and rates are whole percentages, since its size can give a lab away.
    """
    ours, *theirs = (_rates(counts, same) for counts in (own, *outside))
    theirs.sort(key=lambda rates: np.nan_to_num(rates, nan=2).tolist())
    rows = [("This lab", *ours), *((f"Other {n}", *rates) for n, rates in enumerate(theirs, 1))]
    return pl.DataFrame(rows, ["lab", *RATES], orient="row").fill_nan(None)


def _rates(counts: Ints, same: Bools) -> list[float]:
    """RATES, from (items, 3) counts of conclusions."""
    made = [counts[~same, SAME].sum(), counts[same, DIFFERENT].sum(), counts[:, NEITHER].sum()]
    out_of = [counts[~same].sum(), counts[same].sum(), counts.sum()]
    return list(map(float, share(np.array(made), np.array(out_of)).round(2)))
