"""Files that hold links or results admit nobody but their owner, whatever their folder allows."""

import ctypes
import re
import sys

import polars as pl
import pytest

import facegauge as fg
from facegauge.server.db.database import open_database
from facegauge.server.system.scratch import scratch_folder
from tests.server import lab


def is_private(path):
    if sys.platform != "win32":
        return not path.stat().st_mode & 0o077
    advapi32, dacl = ctypes.windll.advapi32, 4
    descriptor, text = ctypes.create_string_buffer(4096), ctypes.c_wchar_p()
    size = ctypes.byref(ctypes.c_ulong())
    assert advapi32.GetFileSecurityW(str(path), dacl, descriptor, len(descriptor), size)
    assert advapi32.ConvertSecurityDescriptorToStringSecurityDescriptorW(
        descriptor, 1, dacl, ctypes.byref(text), None
    )
    # Windows itself is "SY", so one other entry is the owner's.
    return len(set(re.findall(r";([^;]+)\)", text.value)) - {"SY"}) == 1


@pytest.fixture
def folder(tmp_path):
    """One in which others can read an ordinary file."""
    (tmp_path / "ordinary").touch()
    if is_private(tmp_path / "ordinary"):
        pytest.skip("every new file is private here")
    return tmp_path


@pytest.mark.slow
def test_databases_links_and_backups_are_private(folder):
    fg.serve(
        lab.write_items(folder / "items", 3),
        practice=0,
        people=pl.DataFrame({"person": ["Ann"]}),
        links=folder / "links.csv",
        database=folder / "lab.db",
        setup_only=True,
    )
    fg.backup(folder / "lab.db", out=folder / "backup.db")
    fg.restore(folder / "backup.db", database=folder / "restored.db")
    for name in ("lab.db", "links.csv", "backup.db", "restored.db"):
        assert is_private(folder / name), name


def test_the_write_ahead_log_is_private(folder):
    with open_database(folder / "lab.db", create=True) as database, database.writing():
        assert is_private(folder / "lab.db-wal")
        assert is_private(folder / "lab.db-shm")


def test_a_scratch_folder_is_private(folder):
    with scratch_folder(folder) as scratch:
        assert is_private(scratch.parent)
