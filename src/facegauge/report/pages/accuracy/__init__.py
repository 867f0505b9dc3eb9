"""The report on each person's accuracy."""

from facegauge.report.page import Page
from facegauge.report.pages.accuracy.findings import findings
from facegauge.report.pages.accuracy.sections import sections

PAGE = Page("Accuracy of ratings", findings, sections)
