"""Equal forms of a test, with no item in common."""

from facegauge.measure.forms.analysis import Forms, make_forms
from facegauge.measure.forms.attributes import Attributes
from facegauge.measure.forms.request import AIMS, METHODS, Request

__all__ = ["AIMS", "METHODS", "Attributes", "Forms", "Request", "make_forms"]
