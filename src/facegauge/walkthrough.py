"""`fg.demo`: the whole workflow on simulated files, each step a real command."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.commands import COMMANDS
from facegauge.core import Embeddings, Ratings
from facegauge.core.ids import pick
from facegauge.progress import track
from facegauge.report.page import Block, Findings, Heading, Link, Page, Section
from facegauge.result import Files, Result, part, table, verb
from facegauge.server.options import DemoOptions
from facegauge.simulate.gallery import cartoon_gallery
from facegauge.simulate.proficiency import PairTest, examiners
from facegauge.simulate.ratings import RatingTest, rating_test
from facegauge.simulate.responses import training_study, triad_test

N_TRIADS, N_PAIRS, N_NEW_CASES = 225, 84, 40


@dataclass(frozen=True, eq=False)
class Step:
    """One command of the demo, with the question that it answers and its result."""

    folder: str
    chapter: str
    question: str
    #: The step as it would be typed in the demo's folder.
    command: str
    result: Result[Any]


@dataclass(eq=False)
class Story:
    """The steps of the demo that have been run so far."""

    seed: int
    #: Holds the simulated inputs until the story is saved or dropped.
    workspace: TemporaryDirectory[str]
    done: list[Step] = field(default_factory=list)
    #: The title of the chapter that is being run.
    chapter: str = ""

    @property
    def inputs(self) -> Path:
        """The folder for the simulated files."""
        return Path(self.workspace.name) / "inputs"

    @property
    def results(self) -> dict[str, Result[Any]]:
        """Each step's result, by the name of its folder."""
        return {step.folder: step.result for step in self.done}

    @property
    def steps(self) -> pl.DataFrame:
        """A row for each step, with its folder, question and command."""
        columns = ("folder", "question", "command")
        return pl.DataFrame({name: [getattr(step, name) for step in self.done] for name in columns})

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {"simulated": True, "steps": list(self.results)}

    def run(self, question: str, command: str, folder: str = "") -> Any:
        """Run a command such as "score calibrate/bank.json inputs/exam.csv --pass-mark 0".

        It returns the result, and adds it to the story under `folder`, or else the command's name.
        """
        start, *flags = command.split(" --")
        name, *arguments = start.split()
        options = {}
        for flag, text in map(str.split, flags):
            option = COMMANDS[name].declared()[flag.replace("-", "_")]
            options[option.name] = option.checked(self._resolved(text), as_text=True)
        result = getattr(fg, name)(*map(self._resolved, arguments), **options)
        self.done.append(
            Step(folder or name, self.chapter, question, f"facegauge {command}", result)
        )
        return result

    def _resolved(self, word: str) -> Any:
        """What a word of a command stands for: an input's path, an earlier result, or itself.

        Nothing is saved until the end, so a path into a step's folder stands for its result.
        """
        folder, _, name = word.partition("/")
        if not name:
            return word
        return self.inputs / name if folder == "inputs" else self.results[folder]


def _findings(_: Story) -> Findings:
    """The opening of the demo's report, which is the same for every run."""
    return Findings(
        "A lab builds a face test, calibrates it, trains its staff, and decides who should work "
        "with whom. Every face, person and answer here is simulated.",
        [
            "Each step has its own folder of tables and its own report.",
            "To take the test in a browser, as the staff would, run: facegauge demo --serve",
        ],
        next_step="Open the report on the question that is nearest to your own. Then try its "
        "command with your files in place of those in inputs/.",
    )


def _sections(story: Story) -> list[Section]:
    """One section, with a link to the report of each step under its chapter's title."""
    blocks: list[Block] = []
    for chapter, steps in groupby(story.done, lambda step: step.chapter):
        blocks.append(Heading(chapter))
        for step in steps:
            headline = step.result.findings.headline
            blocks.append(Link(step.question, f"{step.folder}/report.html", headline, step.command))
    return [Section("The steps", blocks)]


def _methods(story: Story) -> list[str]:
    """Only where the data came from, since each step has a paragraph of its own."""
    return [
        f"Every face, person and answer was simulated (seed {story.seed}).",
        f"The report of each of the {len(story.done)} steps gives that step's methods.",
    ]


class DemoResult(Result[Story]):
    """The demo's inputs, and a folder of results for each of its steps."""

    page = Page("A worked example", _findings, _sections, _methods)
    #: Each step's own result, by its folder's name.
    results: dict[str, Result[Any]] = part()
    steps: pl.DataFrame = table()

    def data_files(self) -> Files:
        """The list of steps, the simulated inputs, and every step's tables."""
        yield from super().data_files()
        root = Path(self.analysis.workspace.name)
        for path in sorted((root / "inputs").rglob("*.*")):
            yield path.relative_to(root).as_posix(), path.read_bytes()
        yield from self._nested(lambda result: result.data_files(), "Saving")

    def report_files(self) -> Files:
        """The demo's own report, and every step's."""
        yield from super().report_files()
        yield from self._nested(lambda result: result.report_files(), "Writing reports")

    def __reduce__(self) -> tuple[Any, ...]:
        """How to pickle it: its inputs are temporary files, so a copy runs the same steps again."""
        return _run, (self.options, len({step.chapter for step in self.analysis.done}))

    def _nested(self, files_of: Callable[[Result[Any]], Files], task: str) -> Files:
        """The files that `files_of` gives for each step, with paths inside that step's folder."""
        for folder, result in track(self.results.items(), task, len(self.results)):
            for name, content in files_of(result):
                yield f"{folder}/{name}", content


@verb(DemoOptions)
def demo(options: DemoOptions) -> DemoResult:
    return _run(options, len(_CHAPTERS))


def demo_materials(seed: int) -> DemoResult:
    """The demo's first chapter, which makes what a server needs: items, a bank and forms."""
    return _run(DemoOptions(seed=seed), 1)


def _run(options: DemoOptions, n_chapters: int) -> DemoResult:
    """The result of running the demo's first chapters, on inputs in a temporary folder."""
    story = Story(options.seed, TemporaryDirectory(prefix="facegauge-demo-"))
    for title in track(list(_CHAPTERS)[:n_chapters], "Running the demo", n_chapters):
        story.chapter = title
        _CHAPTERS[title](story)
    return DemoResult(story, options)


def _make_a_test(story: Story) -> None:
    """Build triads and pairs from drawn faces, calibrate the triads, and split them into forms."""
    write_gallery(story.inputs, story.seed)
    build, photos = "build inputs/embeddings.parquet", "--images inputs/photos --height 250"
    story.run(
        "Which triads make a hard, fair test?", f"{build} --count {N_TRIADS} --pools 3 {photos}"
    )
    story.run(
        "And which pairs, for a rating test?",
        f"{build} --kind pairs --count {N_PAIRS} --prefix C {photos}",
        folder="build-pairs",
    )
    triad_test(n_items=N_TRIADS, seed=story.seed).wide().write_csv(story.inputs / "responses.csv")
    story.run("Is the test sound?", "calibrate inputs/responses.csv")
    story.run(
        "Can it be split into equal forms?",
        "forms calibrate/bank.json --count 3 --length 60 --items build/items.csv "
        "--responses inputs/responses.csv",
    )


def _measure_people(story: Story) -> None:
    """Give the triad test's forms before and after training, and analyse the answers."""
    true_bank = triad_test(n_items=N_TRIADS, seed=story.seed).bank
    study = training_study(true_bank, story.results["forms"].analysis.forms, seed=story.seed).table
    study.write_csv(story.inputs / "training.csv")
    study.filter(occasion="after").drop("occasion").write_csv(story.inputs / "exam.csv")
    story.run("How long must a test be?", "plan calibrate/bank.json --pass-mark -0.5")
    story.run(
        "Did the training work?",
        "change calibrate/bank.json inputs/training.csv --before before --after after",
    )
    story.run("Who passed?", "score calibrate/bank.json inputs/exam.csv --pass-mark -0.5")
    story.run("Do the two sites differ?", "compare calibrate/bank.json inputs/responses.csv")


def _measure_people_by_ratings(story: Story) -> None:
    """Calibrate a test of rated pairs, split it into forms, and give those around training."""
    rng = np.random.default_rng([story.seed, 2])
    test = PairTest.drawn(120, rng)
    test.table(examiners(150, rng), rng).write_csv(story.inputs / "rating-pilot.csv")
    story.run("Is the rating test sound?", "calibrate inputs/rating-pilot.csv", "rating-calibrate")
    forms = story.run(
        "Which forms, and what mark?",
        "forms rating-calibrate/bank.json --count 2 --length 50 --pass-auc 0.75 --stages 2",
        folder="rating-forms",
    )
    write_rating_training(story.inputs, test, forms.analysis.forms, story.seed)
    story.run("Who passed?", "score rating-forms/bank.json inputs/rating-exam.csv", "rating-score")
    story.run(
        "Did skill change, or only caution?",
        "change rating-forms/bank.json inputs/rating-training.csv",
        folder="rating-change",
    )


def _choose_partners(story: Story) -> None:
    """From ratings of the built pairs, choose who works with whom, and decide new cases."""
    write_ratings(story.inputs, story.results["build-pairs"].analysis.items, story.seed)
    ratings, machine = "inputs/ratings.csv", "--machine inputs/machine.csv"
    story.run("How accurate is each person?", f"accuracy {ratings} {machine}")
    story.run("Who should work with whom?", f"pair {ratings} --roster inputs/roster.csv")
    story.run("How much say should the algorithm have?", f"fuse {ratings} {machine}")
    story.run(
        "What is the call on new cases?",
        "decide fuse/policy.json inputs/new-ratings.csv --machine inputs/new-machine.csv "
        "--false-match-rate 0.05",
    )
    story.run("How should casework be staffed?", f"route {ratings} --minutes 20")
    story.run(
        "Who should look first?",
        "decide route/policy.json --cases inputs/cases.csv",
        folder="route-decide",
    )


_CHAPTERS = {
    "Make a test": _make_a_test,
    "Measure people": _measure_people,
    "Measure people on a rating test": _measure_people_by_ratings,
    "Choose partners": _choose_partners,
}


def write_gallery(folder: Path, seed: int) -> None:
    """Write drawn faces under photos/, and the vectors that `embed` would give for photographs."""
    gallery = cartoon_gallery(seed=seed)
    for name, jpeg in gallery.photos():
        path = folder / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg)
    write_embeddings(folder, gallery.embeddings)


def write_embeddings(folder: Path, embeddings: Embeddings) -> None:
    """Write these vectors to embeddings.parquet, in the form that `embed` gives them."""
    labels = {
        "image": embeddings.images,
        "identity": embeddings.identities,
        "group": embeddings.groups,
    }
    vectors = {f"e{at}": column for at, column in enumerate(embeddings.vectors.T)}
    table = pl.DataFrame(labels | {"model": embeddings.model} | vectors)
    table.write_parquet(folder / "embeddings.parquet")


def write_rating_training(folder: Path, test: PairTest, forms: pl.DataFrame, seed: int) -> None:
    """Write 30 people's ratings of one form before training, and of the other form after it.

    Training raises d′ by 0.5, and makes people less ready to say "same" and less bold.
    """
    rng = np.random.default_rng([seed, 3])
    staff = examiners(30, rng)
    first, second = forms.partition_by("form")
    before = test.table(staff, rng, first["item"], occasion="before")
    after = test.table(np.add(staff, [0.5, -0.3, -0.3]), rng, second["item"], occasion="after")
    pl.concat([before, after]).write_csv(folder / "rating-training.csv")
    before.drop("occasion").write_csv(folder / "rating-exam.csv")


def write_ratings(folder: Path, pairs: pl.DataFrame, seed: int) -> None:
    """Write ratings of the built `pairs`, a roster, and later cases whose truth is unknown."""
    test = rating_test(n_items=N_PAIRS, seed=seed)
    # Each simulated item takes the name of a built pair with the same truth.
    built = np.argsort(pairs["same"].to_numpy(), kind="stable")
    simulated = np.argsort(np.asarray(test.ratings.same), kind="stable")
    names = pick(tuple(pairs["item"]), built[np.argsort(simulated)])
    named = replace(
        test, ratings=replace(test.ratings, items=names), machine=replace(test.machine, items=names)
    )
    write_rating_test(folder, "", named)
    fresh = test.fresh(N_NEW_CASES, seed)
    write_rating_test(folder, "new-", replace(fresh, ratings=replace(fresh.ratings, same=None)))
    pl.DataFrame({"item": fresh.ratings.items}).write_csv(folder / "cases.csv")
    people = test.ratings.people
    sites = [("north", "south")[at % 2] for at in range(len(people))]
    pl.DataFrame({"person": people, "site": sites}).write_csv(folder / "roster.csv")


def write_rating_test(folder: Path, prefix: str, test: RatingTest) -> None:
    """Write the test as ratings.csv and machine.csv, with `prefix` before each name."""
    _long_table(test.ratings).sort("person", "item").write_csv(folder / f"{prefix}ratings.csv")
    scores = {"item": test.machine.items, "score": test.machine.scores.round(4)}
    table = pl.DataFrame(scores).with_columns(model=pl.lit("algorithm"))
    table.sort("item").write_csv(folder / f"{prefix}machine.csv")


def _long_table(ratings: Ratings) -> pl.DataFrame:
    """A row for each rating. The truth and the group are included only if the truth is known."""
    rows, columns = np.indices(ratings.values.shape).reshape(2, -1)
    table = {
        "person": pick(ratings.people, rows),
        "item": pick(ratings.items, columns),
        "rating": ratings.values.ravel().astype(np.int64),
    }
    if ratings.same is not None:
        table["same"] = ratings.same[columns].astype(np.int64)
        table["group"] = pick(ratings.groups or (), rows)
    return pl.DataFrame(table)
