"""What every command's analysis offers to the layers above."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

DEFAULT_SEED = 0


class Analysis(ABC):
    """Numbers only: no wording, no figures, no files.

    Subclasses are frozen dataclasses, with `cached_property` for whatever is costly.
    """

    #: Attributes that hold a polars frame (or None), each saved as `<name>.csv`.
    table_names: ClassVar[tuple[str, ...]] = ()
    #: Costly tables, saved only together with the report.
    diagnostic_names: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The headline figures, saved as `summary.json`."""
