"""The report of `forms`."""

from facegauge.report.page import Page
from facegauge.report.pages.forms.findings import findings
from facegauge.report.pages.forms.sections import sections

PAGE = Page("Equal forms", findings, sections)
