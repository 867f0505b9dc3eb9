"""The report of `plan`."""

from facegauge.report.page import Page
from facegauge.report.pages.plan.findings import findings
from facegauge.report.pages.plan.sections import sections

PAGE = Page("Plan for a test", findings, sections)
