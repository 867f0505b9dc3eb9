"""The report of `score`."""

from facegauge.report.page import Page
from facegauge.report.pages.score.findings import findings
from facegauge.report.pages.score.sections import sections

PAGE = Page("Ability scores", findings, sections)
