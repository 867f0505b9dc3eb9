"""The report of `change`."""

from facegauge.report.page import Page
from facegauge.report.pages.change.findings import findings
from facegauge.report.pages.change.sections import sections

PAGE = Page("Change over time", findings, sections)
