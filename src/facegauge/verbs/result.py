"""What every verb returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl

from facegauge.data import Analysis, Origin
from facegauge.errors import InputError, require_choice
from facegauge.files.encode import csv_bytes, json_bytes, plain
from facegauge.files.output import write_results
from facegauge.report.page import Chart, Findings, Page, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

A = TypeVar("A", bound=Analysis)
Files = Iterable[tuple[str, bytes]]


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[A]):
    """An analysis with its wording and provenance. Tables are attributes named like the files."""

    command: str
    analysis: A
    page: Page[A]
    inputs: Sequence[Origin] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    #: Files other than tables, such as `bank.json`, as (relative path, content).
    extra_files: Callable[[], Files] = tuple
    #: Like `extra_files`, but saved only together with the report.
    extra_pages: Callable[[], Files] = tuple

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "analysis":
            raise AttributeError(name)
        return getattr(self.analysis, name)

    def __dir__(self) -> list[str]:
        own = (name for name in dir(self.analysis) if not name.startswith("_"))
        return sorted({*super().__dir__(), *own})

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return dict(plain(self.analysis.summary))

    @cached_property
    def findings(self) -> Findings:
        """The result in plain words, as the report opens."""
        return (self.page.full_findings or self.page.findings)(self.analysis)

    @property
    def origins(self) -> list[Origin]:
        """Every input, key files included."""
        return [each for origin in self.inputs for each in (origin, *origin.companions)]

    @property
    def figure_names(self) -> list[str]:
        return list(self._charts)

    def figure(self, name: str) -> "Figure":
        """One of the report's figures, newly drawn as a matplotlib object."""
        from facegauge.report.drawing import figure

        require_choice("the figure's name", name, self._charts)
        return figure(self._charts[name])

    def html(self) -> str:
        """The content of `report.html`."""
        from facegauge.report.render import report_html

        settings = {name: _brief(value) for name, value in self.settings.items() if _given(value)}
        return report_html(self.page.title, self.findings, self._sections, self.origins, settings)

    def data_files(self) -> Files:
        """The tables, the summary and any bank or policy, as (relative path, content)."""
        yield from self._csv_files(self.analysis.table_names)
        yield "summary.json", json_bytes(self.summary)
        yield from self.extra_files()

    def report_files(self) -> Files:
        """The report, and the diagnostics behind it."""
        yield from self._csv_files(self.analysis.diagnostic_names)
        yield "report.html", self.html().encode()
        yield from self.extra_pages()

    def figure_files(self) -> Files:
        from facegauge.report.drawing import image

        for name, chart in self._charts.items():
            for kind in ("svg", "png"):
                yield f"figures/{name}.{kind}", image(chart, kind)

    def files(self, *, report: bool = True, figures: bool = False) -> Files:
        """Each file that `save` writes."""
        yield from self.data_files()
        if report:
            yield from self.report_files()
        if figures:
            yield from self.figure_files()

    def save(self, out: str | PathLike[str], *, report: bool = True, figures: bool = False) -> Path:
        """Write the tables, summary and report to a folder, whole or not at all."""
        inputs = [path for origin in self.origins for path in origin.paths]
        write_results(Path(out), self.command, self.files(report=report, figures=figures), inputs)
        return Path(out)

    def __repr__(self) -> str:
        return str(self.findings)

    def _repr_html_(self) -> str:
        from facegauge.report.render import notebook_html

        tables = self._tables(self.analysis.table_names)
        previews = [Table(name, table, most_rows=8) for name, table in tables.items()]
        return notebook_html(self.page.title, self.findings, previews)

    def _csv_files(self, names: Iterable[str]) -> Files:
        return ((f"{name}.csv", csv_bytes(table)) for name, table in self._tables(names).items())

    def _tables(self, names: Iterable[str]) -> dict[str, pl.DataFrame]:
        tables = {name: getattr(self.analysis, name) for name in names}
        return {name: table for name, table in tables.items() if table is not None}

    @cached_property
    def _sections(self) -> Sequence[Section]:
        return self.page.sections(self.analysis)

    @cached_property
    def _charts(self) -> dict[str, Chart]:
        from facegauge.report.render import charts_in

        return {chart.name: chart for chart in charts_in(self._sections)}


def earlier(source: Any, part: str) -> Any:
    """The named part of an earlier result, such as its "bank"; any other source unchanged."""
    if not isinstance(source, Result):
        return source
    if getattr(source.analysis, part, None) is None:
        raise InputError(
            f"the result of {source.command} has no {part}",
            "Pass a path, a data frame, or the result of the step that makes one.",
        )
    return getattr(source.analysis, part)


def _given(value: object) -> bool:
    return value is not None and not (isinstance(value, list | tuple) and not value)


def _brief(value: object) -> str:
    """A setting as provenance shows it: no folder names, and no frames printed whole."""
    if isinstance(value, PathLike):
        return Path(value).name
    if isinstance(value, list | tuple):
        return ", ".join(map(_brief, value))
    return str(value) if isinstance(value, str | int | float) else type(value).__name__
