"""The audit of a built test."""

from facegauge import words
from facegauge.report.page import Block, Findings, Page, Section, Table, Tile
from facegauge.report.pages.build import charts, sheets
from facegauge.spelling import option
from facegauge.stimuli.build import Build

_TRICKS = {"middle": "pick the middling pair", "least_alike": "pick the least alike"}
#: A strategy this far above chance is worth a caution.
_EDGE = 0.1
#: A model this accurate found few hard items.
_EASY = 0.8
#: An identity in more than this share of a test of some length is learnt while taking it.
_DOMINANT = 0.25


def findings(test: Build) -> Findings:
    summary, options = test.summary, test.options
    accuracy, chance = words.percent(summary["machine_accuracy"]), words.percent(test.chance)
    items = words.count(summary["n_items"], test.kind.noun)
    identities = words.count(summary["n_identities"], "identity", "identities")
    headline = f"Built {items} that show {identities}."
    if summary["machine_accuracy"] is not None:
        headline += f" The model that chose them gets {accuracy} right; guessing gets {chance}."
    trick, trick_accuracy = _best_trick(test)
    tiles = [
        Tile(options.kind.capitalize(), f"{summary['n_items']:,}", f"method: {options.method}"),
        Tile(
            "Identities",
            f"{summary['n_identities']:,}",
            f"of {summary['n_gallery_identities']:,} in the gallery",
        ),
        Tile("The model's accuracy", accuracy, f"chance is {chance}"),
        Tile("Best simple trick", words.percent(trick_accuracy), trick),
        Tile("Suspect images", f"{summary['n_suspects']:,}", f"{test.set_aside:,} set aside"),
    ]
    return Findings(headline, _points(test), _cautions(test), tiles)


def _best_trick(test: Build) -> tuple[str, float | None]:
    offered = [name for name in _TRICKS if name in test.accuracies]
    best = max(offered, key=lambda name: test.accuracies[name] or 0)
    return _TRICKS[best], test.accuracies[best]


def _points(test: Build) -> list[str]:
    summary, options = test.summary, test.options
    most = words.count(summary["most_items_per_identity"], "item")
    points = [f"No image is used twice, and no identity appears in more than {most}."]
    if test.kind.is_rated:
        points.append(
            f"{summary['n_same']:,} of the pairs show one identity. The model's AUC is "
            f"{words.number(summary['machine_auc'])}."
        )
    if options.pools > 1:
        points.append(f"The {options.pools} pools share no identity.")
    if test.groups is None:
        points.append("The gallery has no groups, so foils were not matched on sex or ethnicity.")
    if test.earlier.items:
        points.append(
            f"Kept {words.count(summary['n_kept'], 'item')} under the same ids, and added "
            f"{summary['n_items'] - summary['n_kept']:,}. No image of a rejected item is used."
        )
    if test.set_aside:
        points.append(
            f"Set aside {words.count(test.set_aside, 'image')} as near-duplicates or suspected "
            "label errors: see suspects.csv."
        )
    points.append(
        f"The items were chosen against {summary['chosen_by']}, so they cannot measure that model"
        + (", and fuse will refuse it as a partner on them." if test.kind.is_rated else ".")
    )
    return points


def _cautions(test: Build) -> list[str]:
    summary, cautions = test.summary, []
    trick, trick_accuracy = _best_trick(test)
    if test.options.method == "hardest" and (trick_accuracy or 0) > test.chance + _EDGE:
        cautions.append(
            f"Someone who sees as this model does scores {words.percent(trick_accuracy)} with a "
            f"trick: {trick}. The balanced method closes that gap."
        )
    if (summary["machine_accuracy"] or 0) >= _EASY:
        cautions.append(
            "This gallery has few items that are hard for this model, so people may find the test "
            "easy. Pilot it; more identities and more varied photographs give harder items."
        )
    if flagged := summary["n_items_with_suspects"]:
        cautions.append(
            f"A near-duplicate or a suspected label error is in {words.count(flagged, 'item')}, "
            "whose key may be wrong. See the notes in review.csv."
        )
    if summary["most_items_per_identity"] > max(5, _DOMINANT * summary["n_items"]):
        cautions.append(
            f"{test.identities['identity'][0]} appears in {summary['most_items_per_identity']:,} "
            "items, so people will learn that face. Add identities, or set "
            f"{option('max_per_identity')}."
        )
    if unknown := test.chosen.height - test.chosen.drop("group").drop_nulls().height:
        cautions.append(
            f"One of the three scores is missing in {words.count(unknown, 'triad')}, which the "
            "accuracies leave out."
        )
    return cautions


def sections(test: Build) -> list[Section]:
    coverage: list[Block] = [charts.appearances(test)]
    if test.groups is not None:
        coverage.append(Table("Groups", test.groups, file="groups.csv", decimals=2))
    return [
        Section(
            "Can likeness alone pass the test?",
            [charts.strategies(test), charts.similarities(test)],
        ),
        Section("Who is shown", coverage),
        Section("Duplicates and label errors", sheets.suspects(test)),
        Section("Review the items", sheets.items(test)),
    ]


PAGE: Page[Build] = Page("A test built from a gallery", findings, sections)
