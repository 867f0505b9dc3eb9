"""Each person's sheet: their result, and their answers beside the truth and the others'."""

from collections.abc import Iterator, Mapping

import numpy as np

from facegauge.casework.accuracy.marking.analysis import (
    CONCLUSIONS,
    INCONCLUSIVE,
    NO_ANSWER,
    Marking,
    got_wrong_by_most,
)
from facegauge.casework.accuracy.marking.others import FEWEST_SHOWN, Others
from facegauge.casework.accuracy.marking.report import A_PASS_NEEDS, criteria_of, what_a_pass_shows
from facegauge.io.output import file_name
from facegauge.progress import track
from facegauge.report import particulars
from facegauge.report.page import Findings, Tile
from facegauge.report.rules import NOUNS
from facegauge.report.sheets import ListedAnswer, sheet_html
from facegauge.words import count

#: So many answers fit on the page.
_MOST_LISTED = 60


def sheet_files(others: Others) -> Iterator[tuple[str, bytes]]:
    """Each person's sheet, as (path, content)."""
    marking = others.marking
    origin, people = marking.ratings.origin, marking.ratings.people
    taken_when = {}
    if origin.particulars is not None:
        taken_when = origin.particulars.rows_by_key("person", named=True)
    scoring = particulars.of_scoring(None, criteria_of(marking))
    file_names: set[str] = set()
    for row, person in track(enumerate(people), "Writing sheets", len(people)):
        about = particulars.of_sittings(taken_when.get(person, ()), origin.name) | scoring
        page = marked_sheet(others, row, person, about)
        yield f"sheets/{file_name(person, file_names)}.html", page.encode()


def marked_sheet(
    others: Others, row: int, person: str, about: Mapping[str, str], authorised_by: str = ""
) -> str:
    """The sheet of the sitting in this row. `about` has the lines for its head."""
    marking = others.marking
    answers, n_pairs = _listed(others, row), marking.n_pairs[row]
    notes = [A_PASS_NEEDS] if marking.rules.most else []
    notes.append("Each conclusion, weak or strong, is shown and counted as same or different.")
    if n_pairs > len(answers):
        notes.append(f"Only {len(answers)} of {n_pairs:,} answers fit here, with errors first.")
    if any(answer.answer == NO_ANSWER for answer in answers):
        notes.append("“No answer” means no rating, as for a pair skipped or called not suitable.")
    if any(answer.is_marked for answer in answers):
        notes.append("A star marks a pair that most people got wrong. Errors on it still count.")
    if any(answer.others is None for answer in answers):
        notes.append(f"Others’ answers are shown only in groups of at least {FEWEST_SHOWN}.")
    if n_different := marking.conclusions.n_pairs[row, 0]:
        notes.append(what_a_pass_shows(n_different))
    part = None, _findings(marking, row), None
    return sheet_html(person, part, notes, about, authorised_by, answers=answers)


def _findings(marking: Marking, row: int) -> Findings:
    own = marking.people.row(row, named=True)
    if not marking.n_pairs[row]:
        return Findings("No pair was answered.")
    if marking.is_failed[row]:
        headline = f"Fail: {own['reason']}."
    elif marking.rules.most:
        headline = "Pass: every rule was kept."
    elif reason := marking.non_attempts[row]:
        headline = f"{reason.capitalize()}."
    else:
        n_right = marking.conclusions.n_right[row].sum()
        headline = f"{n_right:,} of {count(marking.n_pairs[row], 'answer')} agreed with the key."
    n_different, n_same = marking.conclusions.n_pairs[row]
    tiles = []
    for error, out_of in zip(NOUNS, (n_different, n_same, n_different + n_same), strict=True):
        note = f"{marking.limits[error][row] or 'none'} allowed" if error in marking.limits else ""
        tiles.append(Tile(NOUNS[error][1].capitalize(), f"{own[f'n_{error}']} of {out_of}", note))
    return Findings(headline, tiles=tiles)


def _listed(others: Others, row: int) -> list[ListedAnswer]:
    """The sitting's answers: false matches, misses, inconclusives and then the right ones."""
    marking = others.marking
    said, outcomes = marking.said, marking.outcomes
    theirs = np.arange(*said.person.searchsorted([row, row + 1]))
    theirs = theirs[np.argsort(-outcomes[theirs], kind="stable")][:_MOST_LISTED]
    counts = others.seen_by(row)
    # The mark rests on nothing that the sheet does not show.
    with_own = counts + marking.counts_among(np.array([row]))
    is_marked = got_wrong_by_most(with_own, marking.same)
    return [
        ListedAnswer(
            marking.ratings.items[item],
            "same" if marking.same[item] else "different",
            NO_ANSWER if marking.is_unanswered[at] else CONCLUSIONS[said.values[at]],
            outcomes[at] > INCONCLUSIVE,
            tuple(counts[item]) if counts[item].any() else None,
            is_marked[item],
        )
        for at, item in zip(theirs, said.item[theirs], strict=True)
    ]
