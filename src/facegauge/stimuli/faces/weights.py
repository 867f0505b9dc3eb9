"""Finds a face model's weights. The package holds none."""

import hashlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from facegauge.errors import InputError, missing_extra
from facegauge.spelling import option

#: Each file, with its repository on Hugging Face.
SFACE_FILES = {
    "face_detection_yunet_2023mar.onnx": "opencv/face_detection_yunet",
    "face_recognition_sface_2021dec.onnx": "opencv/face_recognition_sface",
}
DLIB_FILES = ("shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat")

_THEN = f"put them in one folder, and name it with {option('weights')}."
_WHERE_FROM = {
    "sface": "On any computer, download "
    + " and ".join(f"{file} from huggingface.co/{repo}" for file, repo in SFACE_FILES.items())
    + f"; {_THEN}",
    "dlib": f"Download {' and '.join(DLIB_FILES)} from github.com/davisking/dlib-models, unpack "
    f"them from .bz2, {_THEN}",
}
#: Raise this when a change to decoding or detection would change a photograph's reading.
_METHOD_VERSION = 1


@dataclass(frozen=True)
class Weights:
    model: str
    files: tuple[Path, ...]

    def fingerprint(self) -> bytes:
        digest = hashlib.sha256(f"{self.model} {_METHOD_VERSION}".encode())
        for file in self.files:
            digest.update(file.read_bytes())
        return digest.digest()

    def refusal(self, cause: str) -> InputError:
        return InputError(cause, _WHERE_FROM[self.model], source=str(self.files[0].parent))


def find_weights(model: str, folder: Path | None) -> Weights:
    """From the folder if one is given; otherwise SFace's are downloaded, once."""
    extra, modules = (
        ("faces", ("cv2", "huggingface_hub")) if model == "sface" else ("dlib", ("dlib",))
    )
    if not all(map(find_spec, (*modules, "joblib"))):
        raise missing_extra(extra, f"the face model {model}")
    if folder is None:
        if model == "dlib":
            raise InputError("dlib's weights are read from a folder", _WHERE_FROM[model])
        return Weights(model, tuple(_download(*entry) for entry in SFACE_FILES.items()))
    names = SFACE_FILES if model == "sface" else DLIB_FILES
    weights = Weights(model, tuple(folder.resolve() / name for name in names))
    if absent := [file.name for file in weights.files if not file.is_file()]:
        raise weights.refusal(f"the folder has no {' or '.join(absent)}")
    return weights


def _download(file: str, repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file))
    # The hub's errors are those of whichever HTTP library its release uses.
    except Exception as error:
        raise InputError("the face model could not be downloaded", _WHERE_FROM["sface"]) from error
