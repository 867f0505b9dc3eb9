"""Contact sheets: the items to review, and the images under suspicion."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from facegauge import words
from facegauge.report.page import Block, Card, Findings, Gallery, Link, Picture, Section, Table
from facegauge.spelling import option
from facegauge.stimuli.build import Build

_ITEMS_PER_PAGE = 240
_SUSPECTS_SHOWN = 60
_HOW_TO_REVIEW = (
    "Check that each key is right, and that nothing but the face gives it away: clothes, "
    "background or image quality. To replace an item, write yes in the reject column of "
    f"review.csv. Then repeat the command with {option('review')} and that file, and a new "
    f"{option('out')}. This page shows the answers, so keep it from test-takers."
)


def suspects(test: Build) -> list[Block]:
    blocks: list[Block] = []
    if test.gallery.similarity.copy_distance is None:
        blocks.append("Near-duplicates cannot be told from scores alone, and were not looked for.")
    if test.suspects.is_empty():
        return [*blocks, "No image stands out. A wrong label between look-alikes can still pass."]
    note = (
        "These are the model's suspicions. Where one is right, correct the label and build again."
    )
    blocks.append(Table("Suspect images", test.suspects, note, file="suspects.csv"))
    if test.stimuli:
        rows = test.suspects.head(_SUSPECTS_SHOWN).rows(named=True)
        jpegs = iter(
            test.stimuli.thumbnails(
                [row[name] for row in rows for name in ("image", "other_image")]
            )
        )
        cards = [
            Card(
                row["problem"].capitalize(),
                [
                    Picture(next(jpegs), row["image"], True),
                    Picture(next(jpegs), row["other_image"]),
                ],
                "Labelled " + " and ".join(dict.fromkeys([row["identity"], row["other_identity"]])),
            )
            for row in rows
        ]
        blocks.append(Gallery("Each suspect, outlined, beside the image it resembles", cards))
    return blocks


def items(test: Build) -> list[Block]:
    if test.stimuli is None:
        table = test.chosen.drop("chosen_by", r"^identity_\d$")
        hint = (
            f"Add {option('images')} with the folder of photographs to get a contact sheet and "
            "stimuli."
        )
        return [hint, Table("Items", table, file="items.csv")]
    first, *others = _pages(test)
    links = [
        Link(f"Contact sheet {number}", _page_name(number), words.count(page.height, "more item"))
        for number, page in enumerate(others, 2)
    ]
    return [_HOW_TO_REVIEW, _sheet(test, first), *links]


def further_pages(test: Build) -> Iterator[tuple[str, bytes]]:
    """The sheets of the items that do not fit in the report."""
    from facegauge.report.render import report_html

    for number, page in enumerate(_pages(test)[1:] if test.stimuli else (), 2):
        section = Section("Review the items", [_HOW_TO_REVIEW, _sheet(test, page)])
        opening = Findings(f"{words.count(page.height, 'more item')} to review.")
        html = report_html(f"Contact sheet {number}", opening, [section], [test.gallery.origin])
        yield _page_name(number), html.encode()


def _page_name(number: int) -> str:
    return f"contact-sheet-{number}.html"


def _pages(test: Build) -> list[pl.DataFrame]:
    """Replacements come first, then items with a suspect image."""
    rows = test.chosen.with_columns(
        note=test.review["note"][: test.chosen.height],
        seen=pl.int_range(pl.len()) < len(test.earlier.kept),
    )
    ordered = rows.sort("seen", pl.col("note").is_null(), maintain_order=True)
    return list(ordered.iter_slices(_ITEMS_PER_PAGE))


def _sheet(test: Build, page: pl.DataFrame) -> Gallery:
    assert test.stimuli
    rows, places = page.rows(named=True), range(1, test.kind.n_images + 1)
    jpegs = iter(test.stimuli.thumbnails([row[f"image_{at}"] for row in rows for at in places]))
    cards = [
        Card(
            f"{row['item']}: {row['answer']}" if test.kind.is_rated else row["item"],
            [Picture(next(jpegs), row[f"identity_{at}"], row["answer"] == at) for at in places],
            _card_note(test, row),
        )
        for row in rows
    ]
    return Gallery("Contact sheet", cards, "" if test.kind.is_rated else "The odd one is outlined.")


def _card_note(test: Build, row: dict[str, Any]) -> str:
    parts = [
        f"Check {row['note']}" if row["note"] else "",
        "new" if test.earlier.items and not row["seen"] else "",
        row["group"],
        f"pool {row['pool']}" if test.options.pools > 1 else "",
    ]
    return " · ".join(filter(None, parts))
