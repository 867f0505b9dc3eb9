"""What every command returns, and the decorator that makes a function one of the commands."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, TypeVar, cast

import polars as pl

from facegauge.core import Origin
from facegauge.errors import InputError
from facegauge.io.encode import csv_bytes, json_bytes, plain
from facegauge.io.mapping import Mapping
from facegauge.io.output import write_results
from facegauge.io.workbook import workbook_bytes
from facegauge.options.declaration import Option, Options
from facegauge.report import particulars
from facegauge.report.methods import Methods
from facegauge.report.page import Chart, Figure, Findings, Page, Section, Table


class Analysis(Protocol):
    """Numbers only: no wording, no figures, no files."""

    @property
    def summary(self) -> dict[str, Any]: ...


A = TypeVar("A", bound=Analysis)
O = TypeVar("O", bound=Options)  # noqa: E741
P = ParamSpec("P")
R = TypeVar("R")
Files = Iterable[tuple[str, bytes]]


@dataclass
class _Part:
    """An attribute of a result that is read from its analysis."""

    #: The attribute's name there, with dots between the steps.
    path: str
    #: When it is saved as a table: "always", "with the report", or "" for never.
    saved: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.path = self.path or name

    def __get__(self, result: "Result[Any] | None", owner: type) -> Any:
        if result is None:
            return self
        value = result.analysis
        for name in self.path.split("."):
            value = None if value is None else getattr(value, name)
        return value

    def __set__(self, result: object, value: object) -> None:
        raise AttributeError("a result cannot be changed")


def part(path: str = "") -> Any:
    """Declares a part of a result: the analysis's attribute of the same name, or that at `path`."""
    return _Part(path, "")


def table(path: str = "") -> Any:
    """A part that is saved as `<name>.csv`, unless it is None."""
    return _Part(path, "always")


def diagnostic(path: str = "") -> Any:
    """A costly table, saved only together with the report."""
    return _Part(path, "with the report")


@dataclass(frozen=True, eq=False, repr=False)
class Result(Generic[A]):
    """An analysis with its wording and provenance. Tables are attributes named like the files."""

    page: ClassVar[Page[Any]]

    analysis: A
    options: Options
    inputs: Sequence[Origin] = ()
    #: Cautions about the inputs that only the caller knows of.
    notes: Sequence[str] = ()

    @property
    def command(self) -> str:
        return self.options.command

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return dict(plain(self.analysis.summary))

    @cached_property
    def findings(self) -> Findings:
        """The result in plain words, as the report opens."""
        findings = (self.page.full_findings or self.page.findings)(self.analysis)
        return replace(findings, cautions=[*self.notes, *findings.cautions])

    @cached_property
    def methods(self) -> Methods:
        """The report's methods paragraph and its references, to paste into a paper."""
        return Methods.of(self.command, self.page.methods(self.analysis))

    @property
    def origins(self) -> list[Origin]:
        """Every input, key files included."""
        return [
            read for origin in dict.fromkeys(self.inputs) for read in (origin, *origin.companions)
        ]

    @property
    def mapping(self) -> Mapping | None:
        """How the table of responses or ratings was read: the content of `mapping.json`."""
        return Mapping.parse(self._mapping, "") if self._mapping else None

    @property
    def _mapping(self) -> bytes:
        return next((origin.mapping for origin in self.inputs if origin.mapping), b"")

    @property
    def verdicts_by(self) -> str:
        """What people were judged by, for the report's particulars; "" if they were not."""
        return ""

    @property
    def figure_names(self) -> list[str]:
        return list(self._charts)

    def figure(self, name: str) -> Figure:
        """One of the report's figures, newly drawn as a matplotlib object."""
        from facegauge.report.drawing import figure

        if name not in self._charts:
            names = ", ".join(self._charts)
            raise InputError(f"there is no figure {name!r}", f"Choose from {names}.")
        return figure(self._charts[name])

    def html(self) -> str:
        """The content of `report.html`."""
        from facegauge.report.render import report_html

        about = self.origins, self.options.provenance(), self._particulars(), self.methods
        return report_html(self.page.title, self.findings, self._sections, *about)

    def data_files(self) -> Files:
        """The tables, the summary and any bank or policy, as (relative path, content)."""
        yield from self._csv_files("always")
        yield "summary.json", json_bytes(self.summary)
        if self._mapping:
            yield "mapping.json", self._mapping

    def report_files(self) -> Files:
        """The report, and the diagnostics behind it."""
        yield from self._csv_files("with the report")
        yield "report.html", self.html().encode()

    def tables(self, *, report: bool = True) -> dict[str, pl.DataFrame]:
        """Those that `save` writes, by name."""
        tables = dict(self._tables("always"))
        return tables | dict(self._tables("with the report")) if report else tables

    def files(self, *, report: bool = True, figures: bool = False, xlsx: bool = False) -> Files:
        """Each file that `save` writes."""
        yield from self.data_files()
        if report:
            yield from self.report_files()
        if xlsx:
            said = self.findings if report else self.page.findings(self.analysis)
            cautions = (f"Caution: {caution}" for caution in said.cautions)
            lines = filter(None, [said.headline, said.next_step, *cautions, *said.points])
            yield "results.xlsx", workbook_bytes(list(lines), self.tables(report=report))
        if figures:
            from facegauge.report.drawing import image

            for name, chart in self._charts.items():
                for kind in ("svg", "png", "pdf"):
                    yield f"figures/{name}.{kind}", image(chart, kind)

    def save(
        self,
        out: str | PathLike[str],
        *,
        report: bool = True,
        figures: bool = False,
        xlsx: bool = False,
    ) -> Path:
        """Write the tables, summary and report to a folder, whole or not at all."""
        inputs = [path for origin in self.origins for path in origin.paths]
        files = self.files(report=report, figures=figures, xlsx=xlsx)
        write_results(Path(out), self.command, files, inputs)
        return Path(out)

    def __repr__(self) -> str:
        return str(self.findings)

    def _repr_html_(self) -> str:
        from facegauge.report.render import notebook_html

        previews = [Table(name, frame, most_rows=8) for name, frame in self._tables("always")]
        return notebook_html(self.findings, self.page.title, previews)

    def __getstate__(self) -> dict[str, Any]:
        """Without the report's parts, which hold functions and are soon made again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _particulars(self) -> dict[str, str]:
        """The test, dates, bank and criteria, for the head of a report on people's answers."""
        for origin in self.inputs:
            if origin.particulars is not None:
                sittings = origin.particulars.drop("person").unique().to_dicts()
            elif origin.mapping:
                sittings = []
            else:
                continue
            scoring = particulars.of_scoring(getattr(self, "bank", None), self.verdicts_by)
            return particulars.of_sittings(sittings, origin.name) | scoring
        return {}

    def _csv_files(self, saved: str) -> Files:
        return ((f"{name}.csv", csv_bytes(frame)) for name, frame in self._tables(saved))

    def _tables(self, saved: str) -> Iterable[tuple[str, pl.DataFrame]]:
        for name, declared in vars(type(self)).items():
            is_wanted = isinstance(declared, _Part) and declared.saved == saved
            if is_wanted and (frame := getattr(self, name)) is not None:
                yield name, frame

    @cached_property
    def _sections(self) -> Sequence[Section]:
        return self.page.sections(self.analysis)

    @cached_property
    def _charts(self) -> dict[str, Chart]:
        from facegauge.report.render import charts_in

        return {chart.name: chart for chart in charts_in(self._sections)}


def verb(declaration: Callable[P, O]) -> Callable[[Callable[[O], R]], Callable[P, R]]:
    """Gives a function of checked options the declaration's own signature and help."""
    options = cast(type[O], declaration)
    declared = options.declared()

    def decorate(work: Callable[[O], R]) -> Callable[P, R]:
        @wraps(work)
        def run(*arguments: P.args, **keywords: P.kwargs) -> R:
            given = options.checked(*arguments, **keywords)
            files = {
                name: _from_earlier(option, getattr(given, name))
                for name, option in declared.items()
                if option.parts and given.is_set(name)
            }
            return work(replace(given, **files))

        lines = (f"    {name}: {option.description}" for name, option in declared.items())
        texts = (inspect.getdoc(options), inspect.getdoc(work), "\n".join(["Args:", *lines]))
        run.__doc__ = "\n\n".join(filter(None, texts))
        run.__signature__ = _signature(options)  # type: ignore[attr-defined]
        return run

    return decorate


def earlier(source: Any, *parts: str) -> Any:
    """The first of these parts that an earlier result has; any other source unchanged."""
    if not isinstance(source, Result):
        return source
    for name, holder in product(parts, (source, source.analysis)):
        if (value := getattr(holder, name, None)) is not None:
            return value
    raise InputError(
        f"the result of {source.command} has no {parts[0]}",
        "Pass a path, a data frame, or the result of the step that makes one.",
    )


def _from_earlier(option: Option, value: Any) -> Any:
    if option.many:
        return tuple(earlier(source, *option.parts) for source in value)
    return earlier(value, *option.parts)


def _signature(options: type[Options]) -> inspect.Signature:
    """The main options first, with their plain types."""
    order = list(options.declared())
    parameters = [
        parameter.replace(annotation=parameter.annotation.__origin__)
        if parameter.name in order
        else parameter
        for parameter in inspect.signature(options).parameters.values()
    ]
    parameters.sort(
        key=lambda parameter: (parameter.kind, [*order, parameter.name].index(parameter.name))
    )
    return inspect.Signature(parameters)
