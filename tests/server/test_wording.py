"""No page in the browser speaks of flags, next.csv or running a command. The data are simulated."""

import html
import re
from urllib.parse import urljoin, urlsplit

import polars as pl
import pytest

import facegauge as fg
from facegauge.server.jobs.tasks import TASKS
from tests.project.test_openings import check_opening
from tests.server import lab
from tests.server.unit import CaseSystem, log_in_as

#: The commands whose names are not also everyday words, in these places.
_NAMES = "fuse|embed|serve|route"
#: The log may still say that someone acted from the "(command line)".
FOR_A_TERMINAL = re.compile(
    r"(?<![\w-])--[a-z]|\bflags?\b|next\.csv|`\w|\bcommands?\b(?! line\))|\bterminal\b"
    rf"|(?-i:facegauge ({'|'.join(TASKS)}|serve))\b|\b(to|for|from|by|with|and|give) ({_NAMES})\b",
    re.IGNORECASE,
)


def shown_on(page):
    """The text that a person can see, folded or not."""
    page = re.sub(r"<(style|script)\b.*?</\1>", " ", page, flags=re.DOTALL)
    hints = re.findall(r'(?:title|placeholder|aria-label)="([^"]*)"', page)
    return html.unescape(" ".join([*re.sub(r"<[^>]+>", " ", page).split(), *hints]))


def crawl(client, start="/admin"):
    """Each page that links lead to, by its path. A form is fetched once, however it is filled."""
    pages, waiting, seen = {}, [start], {start}
    while waiting:
        reply = client.get(address := waiting.pop())
        assert reply.status_code == 200, address
        if not reply.headers["content-type"].startswith("text/html"):
            continue
        pages[address] = reply.text
        for link in re.findall(r'<a [^>]*href="([^"#]+)', reply.text):
            target = urlsplit(urljoin(address, html.unescape(link)))
            is_ours = not target.netloc and target.path.startswith("/admin")
            if is_ours and target.path not in seen and not target.path.endswith(".zip"):
                seen.add(target.path)
                waiting.append(target.geturl())
    return pages


def slips_in(pages):
    texts = {address: shown_on(page) for address, page in pages.items()}
    return [
        f"{address}: {text[max(found.start() - 50, 0) : found.end() + 30]}"
        for address, text in texts.items()
        for found in FOR_A_TERMINAL.finditer(text)
    ]


@pytest.mark.parametrize(
    "text", ["Give --not-picked.", "See next.csv.", "Run: facegauge score", "Set `count=5`."]
)
def test_the_search_finds_what_it_is_for(text):
    assert slips_in({"/": f"<details><p>{text}</p></details>"})


@pytest.mark.slow
def test_no_form_result_or_report_is_worded_for_a_terminal(manager, client, database, pairs):
    files = {
        name.removeprefix("inputs/").removesuffix(".csv"): (name.rpartition("/")[2], content)
        for name, content in fg.demo().data_files()
        if re.fullmatch(r"inputs/[^/]*", name)
    }
    manager.run("demo")
    manager.follow("build", count="6", kind="pairs")
    manager.run("read", {"responses": files["exam"]})
    manager.run("calibrate", {"responses": files["responses"]})
    calibrated, bank = manager.page, ("bank.json", manager.file("bank.json"))
    for command, uploads, typed in [
        ("forms", {}, {"count": "2", "length": "20", "pass_mark": "0"}),
        ("score", {"responses": files["training"]}, {"pass_mark": "0"}),
        ("change", {"responses": files["training"]}, {}),
        ("compare", {"responses": files["training"]}, {}),
        ("plan", {}, {"pass_mark": "0"}),
        ("link", {"other": bank}, {}),
    ]:
        manager.page = calibrated
        manager.follow(command, uploads, **typed)
    totals = pl.read_csv(files["exam"][1]).group_by("person").agg(total=pl.sum("correct"))
    manager.run("shortlist", {"scores": totals}, count="10")
    manager.run("accuracy", {"ratings": files["ratings"], "machine": files["machine"]})
    manager.follow("fuse")
    manager.run("pair", {"ratings": files["ratings"]})
    manager.follow("decide", {"ratings": files["new-ratings"]})
    manager.run("route", {"ratings": files["ratings"]})
    policy = ("policy.json", manager.file("policy.json"))
    cases = "item\n" + "\n".join(f"case {number}" for number in range(300))
    manager.follow("decide", {"cases": ("cases.csv", cases.encode())})
    log = pl.read_csv(files["ratings"][1]).with_columns(date=pl.lit("2027-01-04"))
    manager.run("monitor", {"policy": policy, "ratings": log})

    test = lab.make_test(database, pairs)
    lab.Person(client, lab.link_for(database, test)).finish()
    manager.from_test(test.id, "export")
    check_opening(manager.file("report.html").decode())
    system = CaseSystem(client, database)
    system.finish(system.add("case 1"))
    examiner = log_in_as(manager.admin, system, system.add("case 2")["ask"])
    check_opening(fg.export(database.location, queue="renewals").html())

    pages = crawl(client) | crawl(examiner.client, "/admin/work")
    pages |= {path: client.get(path).text for path in ("/take", "/admin/login")}
    assert {f"/admin/run/{command}" for command in TASKS} <= {urlsplit(one).path for one in pages}
    assert sum(address.endswith("report.html") for address in pages) == 17
    assert not (slips := slips_in(pages)), "\n".join(slips)
