"""The report of `calibrate`."""

from facegauge.report.page import Page
from facegauge.report.pages.calibrate.findings import findings, full_findings
from facegauge.report.pages.calibrate.sections import sections

PAGE = Page("Test calibration", findings, sections, full_findings)
