"""The methods paragraph of `monitor`."""

from collections.abc import Iterator

from facegauge.casework.monitor.analysis import Watch
from facegauge.casework.monitor.signs import FALSE_ALARM_CHANCE
from facegauge.report.methods import exact_percent
from facegauge.report.references import Cite
from facegauge.words import count


def methods(watched: Watch) -> Iterator[str]:
    """The log, the model that it was judged by, and each kind of test."""
    summary, n_known = watched.summary, len(watched.known.items)
    yield (
        f"The log had {count(summary['n_looks'], 'rating')} by "
        f"{count(summary['n_people'], 'person')} of {count(summary['n_items'], 'case')}, from "
        f"{summary['first_date']} to {summary['last_date']}. The truth was known for "
        f"{count(n_known, 'case')}."
    )
    yield (
        f"People's baselines came from a signal detection model ({Cite.GREEN_SWETS}) of the "
        "policy's test. Each later rating was judged given the rest of the evidence on its case, "
        f"so that the choice of who saw which case could be ignored ({Cite.RUBIN}), and the mix of "
        "cases was estimated afresh each day."
    )
    yield (
        f"Constant, random and one-sided answers were looked for by CUSUM charts ({Cite.PAGE}), "
        "and a loss of skill or a shift in leaning by score tests over recent ratings."
    )
    if watched.machines:
        yield (
            f"The scores of {count(len(watched.machines), 'machine')} were tested for a loss of "
            "skill or a change of scale. Unless they left the test's range, a change had to show "
            "both against the test and against the people's reading of the cases."
        )
    yield (
        "The limits for these alerts were tuned by simulation, so that at most "
        f"{exact_percent(FALSE_ALARM_CHANCE)} of sound units get one in a month of 200 ratings a "
        "person. The cases' mean clarity was also compared with that of the test's pairs."
    )
    if n_known:
        month = f" of {watched.known.month}" if watched.known.month else ""
        yield (
            f"Error rates on the known cases{month} have 95% score intervals ({Cite.WILSON}). "
            "Recent errors were set against any rate that the policy promised, by one-sided "
            "binomial tests."
        )
