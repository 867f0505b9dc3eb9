"""Runs one job: lays out its inputs, calls the command line's verb, and keeps the result."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import polars as pl
from sqlalchemy import Connection, update

import facegauge as fg
from facegauge.casework.decide.command import propose_on_policy
from facegauge.casework.decide.options import DecideOptions
from facegauge.casework.monitor.options import MonitorOptions
from facegauge.casework.policy.model import Policy
from facegauge.commands import as_command
from facegauge.errors import InputError, name_some
from facegauge.io import gate
from facegauge.io.photos import read_photos
from facegauge.proficiency.adaptive import require_unbiased_for_change
from facegauge.progress import listener
from facegauge.report.page import Findings
from facegauge.result import Result
from facegauge.server.db import files, jobs, queries
from facegauge.server.db.catalogue import NotFoundError, find_test
from facegauge.server.db.database import Database
from facegauge.server.db.disk import DISK_FULL, is_disk_full
from facegauge.server.db.jobs import INPUTS, RESULTS, Job
from facegauge.server.db.schema import sources as source_rows
from facegauge.server.erasure import erasing, holdings
from facegauge.server.jobs import from_tests, other_tables, preview, sources
from facegauge.server.jobs.forms import checked_options, refusal
from facegauge.server.jobs.tasks import DEMO, EXPORT, READ, TASKS, Task, output_kind
from facegauge.server.options import ExportOptions
from facegauge.server.results.command import export_test
from facegauge.spelling import spell, spelt

#: Among a job's options: show the table's preview even though it has a mapping.
SHOW_PREVIEW = "show_preview"
_PROGRESS_EVERY_S = 0.7
_log = logging.getLogger(__name__)


class _TakenAwayError(Exception):
    """The job was cancelled or deleted."""


@dataclass
class _Made:
    """What a command gave, in the parts that are stored."""

    findings: Findings
    files: Iterable[tuple[str, bytes]] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    outcome: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result[Any]) -> "_Made":
        read = [[o.name, spell(o.description)] for o in result.origins if o.description]
        return cls(result.findings, result.files(xlsx=True), result.tables(), {"read": read})


def run_next(database: Database, worker: str, scratch: Path | None = None) -> bool:
    """Run the job that has waited longest. Returns whether there was one."""
    if (job := jobs.claim(database, worker)) is None:
        return False
    run = _Run(database, job)
    with suppress(_TakenAwayError):
        # The job's folder is emptied first, since a full disk may need that room for the outcome.
        run.finish(run.attempt(scratch))
    jobs.clear_up(database)
    if job.command == jobs.ERASE:
        database.scrub()
    else:
        _index_the_people(database, job.id)
    return True


def _index_the_people(database: Database, job_id: int) -> None:
    """Record whom the job's inputs hold, until another job waits. An erasure does the rest."""
    with suppress(NotFoundError):
        with database.reading() as connection:
            if jobs.find(connection, job_id).state != jobs.DONE:
                return
        for _ in holdings.index_inputs(database, job_id):
            if jobs.is_any_waiting(database):
                return


class _Run:
    def __init__(self, database: Database, job: Job) -> None:
        self.database, self.job, self.reported = database, job, monotonic()
        with database.reading() as connection:
            self.inputs = sources.inputs_of(connection, job.id)
        #: Of the table, as it was read.
        self.preview: dict[str, Any] | None = None
        #: Cautions about the inputs, which the command cannot know of.
        self.notes: list[str] = []

    def report_progress(self, task: str, done: int, total: int) -> None:
        if monotonic() - self.reported > _PROGRESS_EVERY_S and done < total:
            self.reported = monotonic()
            with self.database.writing() as connection:
                self._change(connection, outcome={"task": task, "done": done, "total": total})

    def attempt(self, scratch: Path | None) -> dict[str, Any]:
        """Do the work, and return the new values for the job's row, whether it worked or not."""
        token = listener.set(self.report_progress)
        try:
            with TemporaryDirectory(dir=scratch) as folder, chdir(folder):
                if self.job.command == jobs.ERASE:
                    return erasing.run(self.database, self.job)
                return self._analyse(TASKS[self.job.command])
        except _TakenAwayError:
            raise
        except NotFoundError:
            return jobs.failure("One of the inputs has been deleted. Choose another.")
        except MemoryError:
            return jobs.failure("The server ran out of memory. Try a smaller file.")
        except Exception as error:
            if is_disk_full(error):
                return jobs.failure(f"On the server, {DISK_FULL}. Free some space, and try again.")
            _log.exception("Job %d failed", self.job.id)
            return jobs.failure(
                f"facegauge itself failed ({type(error).__name__}). See the server's terminal."
            )
        finally:
            listener.reset(token)

    def finish(self, values: dict[str, Any]) -> None:
        with self.database.writing() as connection:
            self._change(connection, **values)
            if values["state"] != jobs.DONE:
                jobs.discard_results(connection, self.job.id)
            elif self.job.command in TASKS:
                self._offer(connection, TASKS[self.job.command])

    def _change(self, connection: Connection, **values: Any) -> None:
        if not jobs.change(connection, self.job.id, jobs.held_by(self.job.worker), **values):
            raise _TakenAwayError

    def _analyse(self, task: Task) -> dict[str, Any]:
        try:
            with spelt(task.spelling):
                values = checked_options(task, self.job.options, self.inputs)
                values |= self._fetch_from_tests(values)
                for name, content in files.each_file(self.database, self.job.id, INPUTS):
                    Path(name).parent.mkdir(parents=True, exist_ok=True)
                    Path(name).write_bytes(content)
                if task.command == EXPORT:
                    chosen = ExportOptions.checked(**values)
                    test = find_test(self.database, chosen.test)
                    made = _Made.of(export_test(self.database, test, chosen))
                else:
                    drafts, shown = self._propose(task, values)
                    if shown:
                        headline = "Check how the table is read."
                        return {"state": jobs.ASKING, "headline": headline, "outcome": shown}
                    made = _call(task, values, drafts, self.notes)
                named = ((f"{RESULTS}/{name}", content) for name, content in made.files)
                files.put(self.database, self.job.id, named)
        except InputError as error:
            return refusal(task, error, self.inputs)
        tables = {name: _kinds_of_columns(table) for name, table in made.tables.items()}
        outcome = {"findings": asdict(made.findings), "tables": tables, **made.outcome}
        if task.command not in (READ, DEMO, EXPORT):
            outcome["command"] = f"{as_command(task.command, values)} --xlsx --out again"
        return {"state": jobs.DONE, "headline": made.findings.headline, "outcome": outcome}

    def _fetch_from_tests(self, values: dict[str, Any]) -> dict[str, Any]:
        """Store a copy of each input that comes from a test. Returns the options that follow."""
        options = {}
        conditions = (row.partition("=") for row in values.get("where", ()))
        chosen = [value for column, _, value in conditions if column == "occasion"]
        for source in chain.from_iterable(self.inputs.values()):
            if (test_id := sources.number_in(source.taken_from, "t")) is None:
                continue
            kind = Path(source.path).stem
            if kind in ("responses", "ratings"):
                with self.database.reading() as connection:
                    self.notes += from_tests.left_out(connection, test_id, chosen)
            content = from_tests.content(self.database, test_id, kind)
            with self.database.writing() as connection:
                files.drop(connection, self.job.id, source.path)
                occasions = queries.occasions_in_order(connection, test_id)
            files.put(self.database, self.job.id, [(source.path, content)])
            if len(occasions) > 1 and source.option == "responses" and values.get("order") == ():
                options["order"] = occasions
            if len(occasions) > 1 and source.option == "ratings" and not chosen:
                self.notes.append(
                    f"Each person's ratings from the occasions {name_some(occasions)} are pooled."
                )
        return options

    def _propose(
        self, task: Task, values: dict[str, Any]
    ) -> tuple[gate.Drafts, dict[str, Any] | None]:
        """The job's tables, and their preview if somebody must look at it before the command runs.

        That is so for a new upload, and for any table with a question or a fault. `values` gains
        what has been confirmed of the other tables, and loses a mapping that does not apply.
        """
        if lines := other_tables.confirmed_lines(self.inputs):
            values["read"] = lines
        try:
            drafts = _drafts(task, values)
        except InputError:
            # The mapping may have been made for another command.
            if not values.pop("mapping", None):
                raise
            drafts = _drafts(task, values)
        others = other_tables.previews(drafts, self.inputs)
        must_show = bool(drafts.asking or drafts.fault) or any(other["is_new"] for other in others)
        self.preview = preview.preview_of(drafts)
        if self.preview and task.table:
            table = self.inputs[task.table][0]
            is_new = table.kind is not None and table.taken_from is None and "mapping" not in values
            has_lost_mapping = "mapping" in self.inputs and "mapping" not in values
            must_show |= is_new or has_lost_mapping or SHOW_PREVIEW in self.job.options
            if is_new:
                self.preview = self._as_remembered(task, values, self.preview) or self.preview
        else:
            must_show |= bool(others) and SHOW_PREVIEW in self.job.options
        if drafts.fault and not (self.preview or others):
            raise drafts.fault
        return drafts, (self.preview or {}) | {"others": others} if must_show else None

    def _as_remembered(
        self, task: Task, values: dict[str, Any], shown: dict[str, Any]
    ) -> dict[str, Any] | None:
        """The preview by the mapping of the last table that had these headers, if that fits."""
        with self.database.reading() as connection:
            earlier = preview.remembered(connection, shown["headers_hash"])
        with suppress(InputError):
            again = earlier and preview.preview_of(_drafts(task, values | {"mapping": earlier}))
            if again and not again["fault"]:
                return again | {"is_remembered": True}
        return None

    def _offer(self, connection: Connection, task: Task) -> None:
        """Lets forms offer the outputs, and the table as it was read."""
        job = self.job
        title = sources.output_title(job.id, job.title)
        stored = files.listing(connection, job.id, RESULTS)
        names = dict.fromkeys(file.name.split("/")[1] for file in stored)
        for name in names:
            if kind := output_kind(task.command, name):
                shown = f"{name} (simulated)" if task.command == DEMO else title
                sources.describe(connection, job.id, f"{RESULTS}/{name}", shown, kind=kind)
        if "stimuli" in names:
            sources.describe(connection, job.id, RESULTS, title, kind="build")
        if self.preview and task.table and (table := self.inputs[task.table][0]).kind:
            kind = (
                table.kind
                if table.kind in ("casework", "log")
                else self.preview["mapping"]["holds"]
            )
            connection.execute(
                update(source_rows)
                .filter_by(id=table.id)
                .values(kind=kind, labels=self.preview["labels"])
            )
            if "mapping" in self.inputs and self.inputs["mapping"][0].taken_from is None:
                preview.remember(connection, self.preview)


def _drafts(task: Task, values: dict[str, Any]) -> gate.Drafts:
    options = task.options.checked(**values)
    if isinstance(options, DecideOptions | MonitorOptions):
        return propose_on_policy(options, Policy.read(options.policy))
    return gate.propose(options)


def _call(task: Task, values: dict[str, Any], drafts: gate.Drafts, notes: Sequence[str]) -> _Made:
    """Run the task's command, in the folder that holds its inputs, and give what is to be stored.

    Reading a table runs no command. The demo stores only its simulated inputs, for later forms to
    offer. A round of `decide` also stores its ratings so far, for the next round to add to.
    """
    if task.command == READ:
        origin = gate.read(drafts)["responses"].origin
        return _Made(Findings("The table is ready to use.", [f"Read as a {origin.description}"]))
    if task.command == "embed":
        photos = read_photos(values["images"], labelled=not values["unlabelled"])
        _require_own_files(photos.folder / image for image in photos.images)
    result: Result[Any] = getattr(fg, task.command)(**values)
    if task.command == DEMO:
        simulated = {
            name.partition("/")[2]: content
            for name, content in result.data_files()
            if name.startswith(f"{INPUTS}/")
        }
        # Only these tables' names are recorded, so they need no rows.
        names = [name.removesuffix(".csv") for name in simulated if name.endswith(".csv")]
        tables = {name: pl.DataFrame() for name in names}
        headline = "The simulated data are ready, and every form now offers them."
        return _Made(Findings(headline), simulated.items(), tables)
    _require_own_files(path for origin in result.origins for path in origin.paths)
    if task.command == "change":
        require_unbiased_for_change(result.analysis.study.responses.origin)
    if notes:
        result = replace(result, notes=[*notes, *result.notes])
    return _Made.of(result)


def _require_own_files(paths: Iterable[Path]) -> None:
    """A table may name images, but only among those that were uploaded."""
    here = Path.cwd().resolve()
    if any(not path.resolve().is_relative_to(here) for path in paths):
        raise InputError(
            "an image is named by a path that leads outside the folder",
            "Name each image by its place in the folder that you upload.",
            field="images",
        )


def _kinds_of_columns(table: pl.DataFrame) -> dict[str, str]:
    """How the result's page should show each column that is not text."""
    kinds = {}
    for name, kind in table.schema.items():
        if kind == pl.Boolean:
            kinds[name] = "flag"
        elif kind.is_numeric():
            kinds[name] = "whole" if kind.is_integer() else "number"
    return kinds
