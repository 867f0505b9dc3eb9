"""The steps of the demo, each a real command run on the example inputs."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from facegauge.data import DEFAULT_SEED, Analysis
from facegauge.errors import require_seed
from facegauge.progress import track
from facegauge.report.page import Findings, Link, Page, Section
from facegauge.verbs.accuracy import accuracy
from facegauge.verbs.build import build
from facegauge.verbs.calibrate import calibrate
from facegauge.verbs.change import change
from facegauge.verbs.compare import compare
from facegauge.verbs.decide import decide
from facegauge.verbs.forms import forms
from facegauge.verbs.fuse import fuse
from facegauge.verbs.pair import pair
from facegauge.verbs.plan import plan
from facegauge.verbs.result import Files, Result
from facegauge.verbs.score import score
from facegauge.walkthrough import inputs

_MAKE, _MEASURE, _PARTNER = "Make a test", "Measure people", "Choose partners"
_PASS_MARK = -0.5
_N_STEPS = 12


@dataclass(frozen=True, eq=False)
class Step:
    folder: str
    chapter: str
    question: str
    #: The same step as typed in the demo's folder.
    command: str
    result: Result[Any]


@dataclass(frozen=True, eq=False)
class Story(Analysis):
    done: tuple[Step, ...]
    #: Holds the inputs until the story is saved or dropped.
    workspace: TemporaryDirectory[str]

    table_names = ("steps",)

    @property
    def results(self) -> dict[str, Result[Any]]:
        return {step.folder: step.result for step in self.done}

    @property
    def steps(self) -> pl.DataFrame:
        columns = ("folder", "question", "command")
        return pl.DataFrame({name: [getattr(step, name) for step in self.done] for name in columns})

    @property
    def summary(self) -> dict[str, Any]:
        return {"simulated": True, "steps": list(self.results)}

    def data_files(self) -> Files:
        root = Path(self.workspace.name)
        for path in sorted((root / "inputs").rglob("*.*")):
            yield path.relative_to(root).as_posix(), path.read_bytes()
        yield from self.nested(Result.data_files, "Saving")

    def nested(self, files_of: Callable[[Result[Any]], Files], task: str) -> Files:
        for step in track(self.done, task, len(self.done)):
            for name, content in files_of(step.result):
                yield f"{step.folder}/{name}", content


def demo(*, seed: int = DEFAULT_SEED, materials_only: bool = False) -> Result[Story]:
    """Run the whole workflow on simulated data. Saving leaves the input files as examples.

    The result has `.results`, each step's own result by its folder's name. With `materials_only`
    it stops once there are tests to give: items, a bank and forms.
    """
    require_seed(seed)
    workspace = TemporaryDirectory(prefix="facegauge-demo-")
    done = []
    for step in track(_steps(Path(workspace.name) / "inputs", seed), "Running the demo", _N_STEPS):
        done.append(step)
        if materials_only and step.folder == "forms":
            break
    story = Story(tuple(done), workspace)
    return Result(
        "demo",
        story,
        Page("A worked example", _findings, _sections),
        settings={"seed": seed},
        extra_files=story.data_files,
        extra_pages=lambda: story.nested(Result.report_files, "Writing reports"),
    )


def _steps(given: Path, seed: int) -> Iterator[Step]:
    results: dict[str, Result[Any]] = {}

    def step(
        chapter: str,
        question: str,
        verb: Callable[..., Result[Any]],
        *sources: str,
        folder: str = "",
        **options: Any,
    ) -> Step:
        """Run a verb. A path into an earlier step's folder stands for that step's result."""

        def source(value: Any) -> Any:
            top, slash, _ = str(value).partition("/")
            return given.parent / value if top == "inputs" else results[top] if slash else value

        folder = folder or verb.__name__
        results[folder] = verb(
            *map(source, sources), **{key: source(value) for key, value in options.items()}
        )
        flags = [
            f"--{key.replace('_', '-')} {shlex.quote(str(value))}" for key, value in options.items()
        ]
        command = " ".join(["facegauge", verb.__name__, *sources, *flags])
        return Step(folder, chapter, question, command, results[folder])

    inputs.write_gallery(given, seed)
    gallery = "inputs/embeddings.parquet"
    photos: dict[str, Any] = {"images": "inputs/photos", "height": 250}
    yield step(
        _MAKE,
        "Which triads make a hard, fair test?",
        build,
        gallery,
        count=inputs.N_TRIADS,
        pools=3,
        **photos,
    )
    yield step(
        _MAKE,
        "And which pairs, for a rating test?",
        build,
        gallery,
        folder="build-pairs",
        kind="pairs",
        count=inputs.N_PAIRS,
        prefix="C",
        **photos,
    )
    truth = inputs.write_responses(given, seed)
    bank, answers = "calibrate/bank.json", "inputs/responses.csv"
    yield step(_MAKE, "Is the test sound?", calibrate, answers)
    yield step(
        _MAKE,
        "Can it be split into equal forms?",
        forms,
        bank,
        count=3,
        length=60,
        items="build/items.csv",
        responses=answers,
    )

    inputs.write_training(given, truth, results["forms"].forms, seed)
    yield step(_MEASURE, "How long must a test be?", plan, bank, pass_mark=_PASS_MARK)
    yield step(
        _MEASURE,
        "Did the training work?",
        change,
        bank,
        "inputs/training.csv",
        before="before",
        after="after",
    )
    yield step(_MEASURE, "Who passed?", score, bank, "inputs/exam.csv", pass_mark=_PASS_MARK)
    yield step(_MEASURE, "Do the two sites differ?", compare, bank, answers)

    inputs.write_ratings(given, results["build-pairs"].items, seed)
    ratings, machine = "inputs/ratings.csv", "inputs/machine.csv"
    yield step(_PARTNER, "How accurate is each person?", accuracy, ratings, machine=machine)
    yield step(_PARTNER, "Who should work with whom?", pair, ratings, roster="inputs/roster.csv")
    yield step(_PARTNER, "How much say should the algorithm have?", fuse, ratings, machine=machine)
    yield step(
        _PARTNER,
        "What is the call on new cases?",
        decide,
        "fuse/policy.json",
        "inputs/new-ratings.csv",
        machine="inputs/new-machine.csv",
        false_match_rate=0.05,
    )


def _findings(_: Story) -> Findings:
    return Findings(
        "A lab builds a face test, calibrates it, trains its staff, and decides who should work "
        "with whom. Every face, person and answer here is simulated.",
        [
            "Each step has its own folder of tables and its own report.",
            "The files in inputs/ show what each command reads. Try yours in their place.",
            "To take the test in a browser, as the staff would, run: facegauge demo --serve",
        ],
    )


def _sections(story: Story) -> list[Section]:
    return [
        Section(
            chapter,
            [
                Link(
                    step.question,
                    f"{step.folder}/report.html",
                    step.result.findings.headline,
                    step.command,
                )
                for step in story.done
                if step.chapter == chapter
            ],
        )
        for chapter in dict.fromkeys(step.chapter for step in story.done)
    ]
