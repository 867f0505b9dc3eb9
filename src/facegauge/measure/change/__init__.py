"""Change in ability between two occasions."""

from facegauge.measure.change.analysis import Change, Options
from facegauge.measure.change.study import Study

__all__ = ["Change", "Options", "Study"]
