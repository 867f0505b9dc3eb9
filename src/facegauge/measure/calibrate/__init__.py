"""From answers to a bank of items on one scale."""

from facegauge.measure.calibrate.calibration import Calibration, calibrate

__all__ = ["Calibration", "calibrate"]
