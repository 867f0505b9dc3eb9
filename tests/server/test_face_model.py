"""The server downloads no face model, and says what to upload instead."""

import html
import io

import pytest
from PIL import Image

from facegauge.stimuli.embed.models import DLIB_FILES, SFACE_FILES

pytestmark = pytest.mark.slow


def test_the_form_names_each_file_and_where_it_is_published(admin):
    form = html.unescape(admin.get("/run/embed").text)
    assert "is downloaded" not in form
    assert "The server downloads nothing" in form
    for words in (*SFACE_FILES, *SFACE_FILES.values(), *DLIB_FILES, "davisking/dlib-models"):
        assert words in form


def test_a_job_without_the_model_says_what_to_upload(manager, monkeypatch, tmp_path):
    pytest.importorskip("cv2")
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    Image.new("RGB", (40, 50)).save(photo := io.BytesIO(), "PNG")
    job = manager.send("/run/embed", {"images": ("photos/Ann/1.png", photo.getvalue())})
    assert job.outcome["field"] == "weights"
    for words in ("nothing is downloaded", "upload", *SFACE_FILES, *SFACE_FILES.values()):
        assert words in job.headline
