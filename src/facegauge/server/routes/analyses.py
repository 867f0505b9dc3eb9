"""The home page, and the forms that start, mend and stop an analysis."""

import posixpath
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response
from sqlalchemy import Connection
from starlette.datastructures import FormData

from facegauge.errors import InputError
from facegauge.options.shared import AnswerOptions
from facegauge.server.attention import needing_attention
from facegauge.server.db import jobs, queries
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database
from facegauge.server.db.jobs import Job
from facegauge.server.db.log import Actor
from facegauge.server.db.schema import jobs as job_rows
from facegauge.server.jobs import forms, from_tests, other_tables, preview, sources
from facegauge.server.jobs.running import SHOW_PREVIEW
from facegauge.server.jobs.tasks import CHAPTERS, FOLDERS, TASKS, Task, kinds_for
from facegauge.server.queues.views import summaries
from facegauge.server.routes import uploads
from facegauge.server.routes.guard import FOLDER_BODY
from facegauge.server.routes.login import ADMINISTRATOR, LOGGED_IN, By, Posted
from facegauge.server.routes.rendering import Id, Store, go_to, page

router = APIRouter(prefix="/admin", dependencies=[LOGGED_IN])
_MAY_CHANGE = job_rows.c.state.in_([jobs.FAILED, jobs.CANCELLED, jobs.ASKING])
_RECENT = 5
_LIMITS = {"file": uploads.LARGEST_FILE, "form": FOLDER_BODY}


def _task(command: str) -> Task:
    if command not in TASKS:
        raise NotFoundError
    return TASKS[command]


def stored_job(database: Store, job_id: Id) -> Job:
    with database.glancing() as connection:
        return jobs.find(connection, job_id)


Chosen = Annotated[Task, Depends(_task)]
Stored = Annotated[Job, Depends(stored_job)]


@router.get("")
@router.get("/")
def home(request: Request, database: Store) -> Response:
    with database.reading() as connection:
        recent = queries.jobs_table(connection, _RECENT).to_dicts()
        tests = [test for test in queries.tests_table(connection) if not test["archived_at"]]
        queues = [each for each in summaries(connection) if each.is_active]
        matters = needing_attention(connection)
    return page(
        request,
        "home.html",
        chapters=CHAPTERS,
        tasks=TASKS,
        recent=recent,
        queues=queues,
        matters=matters,
        tests=tests[:_RECENT],
        limits=_LIMITS,
    )


@router.get("/run/{command}", dependencies=[ADMINISTRATOR])
def blank_form(request: Request, database: Store, task: Chosen, like: int = 0) -> Response:
    """The address may fill in any field, or take them all from an earlier job."""
    asked = request.query_params
    with database.reading() as connection:
        if 0 < like < 2**31:
            return form_page(request, connection, task, jobs.find(connection, like), is_new=True)
        chosen = {name: asked.getlist(name) for name in task.files}
        return _form(request, connection, task, dict(asked), chosen)


def form_page(
    request: Request, connection: Connection, task: Task, job: Job, *, is_new: bool
) -> Response:
    """The task's form, filled in as for that job: to mend the job, or to start another like it."""
    refer_to = sources.reference_as_used if is_new else sources.reference_to
    inputs = sources.inputs_of(connection, job.id)
    chosen = {name: list(map(refer_to, given)) for name, given in inputs.items()}
    return _form(request, connection, task, job.options, chosen, None if is_new else job)


def _form(
    request: Request,
    connection: Connection,
    task: Task,
    typed: Mapping[str, str],
    chosen: Mapping[str, list[str]],
    job: Job | None = None,
) -> Response:
    """`typed` has the fields' text, and `chosen` their files. `job` is one that is being mended."""
    offers = sources.Offers(connection)
    choices = {
        name: offers(kinds_for(task.command, name), chosen.get(name, ())) for name in task.files
    }
    folded: dict[str, list[Any]] = {"More choices": []}
    for name, option in task.offered.items():
        if name not in task.main:
            folded.setdefault(option.group or "More choices", []).append(option)
    is_failed = job is not None and job.state == jobs.FAILED
    return page(
        request,
        "run.html",
        task=task,
        folded={title: options for title, options in folded.items() if options},
        typed=typed,
        chosen=chosen,
        choices=choices,
        folders=[name for name in task.files if kinds_for(task.command, name)[0] in FOLDERS],
        action=f"/admin/results/{job.id}" if job else f"/admin/run/{task.command}",
        job=job,
        problem={"text": job.headline, "field": job.outcome["field"]} if job and is_failed else {},
        limits=_LIMITS,
    )


@router.get("/labels/{reference}")
def labels(database: Store, reference: str) -> dict[str, list[str]]:
    """The groups and occasions of a table, for a form to suggest."""
    with database.reading() as connection:
        if test_id := sources.number_in(reference, "t"):
            return from_tests.labels(connection, test_id)
        source = sources.find(connection, reference)
        return (source and source.labels) or {}


@router.post("/run/{command}")
def start(database: Store, form: Posted, by: By, task: Chosen) -> Response:
    with database.writing() as connection:
        job_id = jobs.add(connection, task.command, by.name, title=task.name)
    return _submit(database, task, job_id, form, by)


@router.post("/results/{job_id}")
def mend(database: Store, form: Posted, by: By, job: Stored) -> Response:
    _take_back(database, job)
    return _submit(database, _task(job.command), job.id, form, by)


def _take_back(database: Database, job: Job) -> None:
    """Make sure that no worker has the job, so that it can be changed."""
    with database.writing() as connection:
        if not jobs.change(connection, job.id, _MAY_CHANGE, worker=None):
            raise InputError("this analysis has been started already", "Reload the page.")


def _submit(database: Database, task: Task, job_id: int, form: FormData, by: Actor) -> Response:
    """All that was typed or uploaded is kept first, so that a refusal loses none of it."""
    names = [name for name in (*task.offered, SHOW_PREVIEW) if name not in task.files]
    with database.writing() as connection:
        jobs.change(connection, job_id, options=uploads.typed_in(form, names))
    refused = None
    # A table brings its key, so a key of the user's own comes first.
    for name in sorted(task.files, key=lambda name: name != "key"):
        try:
            _attach(database, task, job_id, name, form)
        except InputError as error:
            refused = refused or error
    return _queue(database, task, job_id, by, refused)


def _attach(database: Database, task: Task, job_id: int, name: str, form: FormData) -> None:
    """Make the job's inputs for one option those that the form chose or uploaded."""
    kind = kinds_for(task.command, name)[0]
    new = uploads.uploaded(form, name)
    is_many = task.files[name].many
    chosen = [text for text in form.getlist(f"stored-{name}") if isinstance(text, str) and text]
    if not is_many:
        chosen = [] if new else chosen[:1]
    with database.writing() as connection:
        inputs = sources.inputs_of(connection, job_id)
        attached = {sources.reference_to(source): source for source in inputs.get(name, ())}
        dropped = [source for reference, source in attached.items() if reference not in chosen]
        if name == task.table and dropped:
            dropped += inputs.get("mapping", ())
        sources.detach(connection, dropped)
        for reference in dict.fromkeys(chosen):
            if reference not in attached:
                sources.attach_choice(connection, job_id, task.command, name, reference)
    contents = ((path, uploads.content_of(part)) for path, part in new.items())
    if new and kind in FOLDERS and all("/" in path for path in new):
        sources.attach_upload(
            database, job_id, name, kind, next(iter(new)).partition("/")[0], contents
        )
    elif (len(new) > 1 and not is_many) or (new and kind in FOLDERS):
        inside = ((f"uploads/{posixpath.basename(path)}", content) for path, content in contents)
        title = f"{posixpath.basename(next(iter(new)))} and {len(new) - 1:,} more"
        sources.attach_upload(database, job_id, name, kind, "uploads", inside, title)
    else:
        for path, content in contents:
            file = posixpath.basename(path)
            sources.attach_upload(database, job_id, name, kind, file, [(file, content)])


def _queue(
    database: Database, task: Task, job_id: int, by: Actor, refused: InputError | None = None
) -> Response:
    """Queue the job, or else mark it as not run, with the reason. Goes to its page either way."""
    with database.writing() as connection:
        inputs = sources.inputs_of(connection, job_id)
        typed = jobs.find(connection, job_id).options
        try:
            if refused:
                raise refused
            forms.checked_options(task, typed, inputs)
            by.record(connection, "ran an analysis", new=f"{task.command}, number {job_id}")
            values = jobs.queued()
        except InputError as error:
            values = forms.refusal(task, error, inputs)
        jobs.change(connection, job_id, title=_title(task, typed, inputs), **values)
    return go_to(f"/results/{job_id}")


def _title(task: Task, typed: Mapping[str, str], inputs: forms.Inputs) -> str:
    """A job's title, after the data that it began from, however many steps ago."""
    titles = (inputs[name][0].title for name in (task.table, "cases", *task.main) if name in inputs)
    about = next(titles, typed.get("test", ""))
    # An earlier result's title reads "Task: data (no. 3)".
    if about.endswith(")") and " (no. " in about:
        about = about.rpartition(" (no. ")[0].partition(": ")[2]
    return f"{task.name}: {about}"[:200] if about else task.name


@router.post("/results/{job_id}/mapping")
def correct_mapping(database: Store, form: Posted, by: By, job: Stored) -> Response:
    task = _task(job.command)
    if job.state != jobs.ASKING:
        raise InputError("this table is not waiting to be checked", "Reload the page.")
    shown, mapping = job.outcome, None
    options = {name: text for name, text in job.options.items() if name != SHOW_PREVIEW}
    if "mapping" in shown:
        typed = uploads.typed_in(form, preview.PLAIN)
        values = forms.checked_values(AnswerOptions, typed)
        mapping = preview.corrected(shown, form, {name: values[name] for name in preview.PLAIN})
        # The mapping now says all that the form's reading options did. But its header row is only
        # a hint, so one that the user chose stays an option.
        is_chosen = "header_row" in options or mapping.header_row != shown["mapping"]["header_row"]
        options = {name: options[name] for name in options if name not in AnswerOptions.declared()}
        if is_chosen and mapping.header_row:
            options["header_row"] = str(mapping.header_row)
    if "again" in form or (mapping and not mapping.columns):
        options[SHOW_PREVIEW] = "on"
    _take_back(database, job)
    with database.writing() as connection:
        inputs = sources.inputs_of(connection, job.id)
        options |= other_tables.confirm(connection, shown.get("others", ()), inputs, form)
        jobs.change(connection, job.id, options=options)
        if mapping:
            sources.detach(connection, inputs.get("mapping", ()))
    if mapping:
        content = [("mapping.json", mapping.as_bytes())]
        sources.attach_upload(database, job.id, "mapping", None, "mapping.json", content)
    if uploads.uploaded(form, "key"):
        _attach(database, task, job.id, "key", form)
    return _queue(database, task, job.id, by)


@router.post("/results/{job_id}/cancel")
def cancel(database: Store, by: By, job: Stored) -> Response:
    jobs.cancel(database, job.id, by)
    return go_to(f"/results/{job.id}")


@router.post("/results/{job_id}/items")
def replace_items(database: Store, form: Posted, by: By, job: Stored) -> Response:
    """Builds again, with all but the rejected items kept."""
    if not (rejected := [item for item in form.getlist("reject") if isinstance(item, str)]):
        raise InputError("no item is rejected", "Tick those that should be replaced.")
    job_id = _repeat(database, job, "build", {"reject": "\n".join(rejected)}, ("review",), by)
    with database.writing() as connection:
        outputs = (source for source in sources.of_job(connection, job.id) if not source.option)
        review = next(source for source in outputs if source.kind == "review")
        sources.attach_choice(connection, job_id, "build", "review", f"s{review.id}")
    return _queue(database, TASKS["build"], job_id, by)


def _repeat(
    database: Database, job: Job, command: str, typed: dict[str, str], but: Iterable[str], by: Actor
) -> int:
    """Add a job like that one, with `typed` and without the options in `but`. Returns its id."""
    if (job.command, job.state) != (command, jobs.DONE):
        raise NotFoundError
    but = set(but)
    options = {name: text for name, text in job.options.items() if name not in but} | typed
    with database.writing() as connection:
        job_id = jobs.add(connection, command, by.name, title=job.title, options=options)
        for source in sources.of_job(connection, job.id):
            if source.option and source.option not in but:
                sources.share(connection, source, job_id, source.option)
    return job_id
