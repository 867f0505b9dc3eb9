"""Groups, forms, banks and other tests, compared on one scale."""

from facegauge.measure.compare.analysis import Comparison, compare

__all__ = ["Comparison", "compare"]
