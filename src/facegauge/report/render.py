"""Findings and sections as one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache

import jinja2
from markupsafe import Markup

from facegauge import words
from facegauge.core import Origin
from facegauge.progress import track
from facegauge.report import tables
from facegauge.report.methods import Methods
from facegauge.report.page import Chart, Findings, Section, Table
from facegauge.spelling import spell
from facegauge.version import __version__


def report_html(
    title: str,
    findings: Findings,
    sections: Sequence[Section],
    inputs: Sequence[Origin] = (),
    settings: Mapping[str, object] | None = None,
    particulars: Mapping[str, str] | None = None,
    methods: Methods | None = None,
) -> str:
    """A whole report, with its charts drawn and embedded.

    `particulars` are labelled lines under the title. `inputs` and `settings` go in the footer,
    and `methods` end the technical appendix.
    """
    charts = charts_in(sections)
    drawn = {chart.name: _inline_svg(chart) for chart in track(charts, "Drawing", len(charts))}
    template = templates().get_template("report.html")
    return template.render(
        title=title,
        findings=findings,
        sections=sections,
        drawn=drawn,
        inputs=inputs,
        settings=settings or {},
        particulars=particulars or {},
        methods=methods,
    )


def notebook_html(findings: Findings, title: str = "", previews: Sequence[Table] = ()) -> str:
    """The findings and tables as a fragment of HTML, which takes the notebook's own style."""
    template = templates().get_template("notebook.html")
    return template.render(title=title, findings=findings, tables=previews)


def charts_in(sections: Sequence[Section]) -> list[Chart]:
    """Every chart in these sections, in order."""
    return [block for section in sections for block in section.blocks if isinstance(block, Chart)]


@cache
def templates() -> jinja2.Environment:
    """The reports' templates. They escape all text, and spell any options that it names."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facegauge.report"),
        autoescape=True,
        finalize=lambda value: spell(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["trimmed"] = tables.without_empty_notes
    environment.filters["rows"] = tables.rows
    environment.filters["headers"] = tables.headers
    environment.filters["header"] = words.header
    environment.filters["paper_parts"] = tables.parts_for_paper
    return environment


def _inline_svg(chart: Chart) -> Markup:
    """The chart as an <svg> element that can stand inside a page."""
    from facegauge.report.drawing import image

    # matplotlib escapes the text that it sets, so users' names cannot become markup.
    svg = image(chart, "svg").decode()
    return Markup(svg[svg.index("<svg") :])
