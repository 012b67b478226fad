"""Fetching the model, checking it, and keeping it in the home."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from memhouse_engine.base.files import private_folder
from memhouse_engine.errors import MemhouseError, from_system
from memhouse_engine.settings import Settings


@dataclass(frozen=True)
class HubFile:
    """A file on Hugging Face."""

    model: str
    revision: str
    path: str
    sha256: str
    size: int

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.model}/resolve/{self.revision}/{self.path}"


WEIGHTS = HubFile(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "model.safetensors",
    "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
    90_870_598,
)
TOKENIZER = HubFile(
    WEIGHTS.model,
    WEIGHTS.revision,
    "tokenizer.json",
    "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
    711_396,
)
FILES = (WEIGHTS, TOKENIZER)
MEGABYTES = round(sum(file.size for file in FILES) / 1e6)
GRAPH = "reranker.onnx"
"""It is made from `WEIGHTS`."""

_LIBRARIES = ("huggingface_hub", "numpy", "onnx", "onnxruntime", "safetensors", "tokenizers")


@dataclass(frozen=True)
class ModelStore:
    settings: Settings

    @property
    def folder(self) -> Path:
        """It keeps the published files too, so that a copy of it serves a machine with no network."""
        return self.settings.home / "models"

    @property
    def is_on(self) -> bool:
        return self.settings.switch("SEMANTIC", False)

    def install(self, source: Path | None = None) -> None:
        """Put the files in place, all or none. They are downloaded, unless they are to come from `source`."""
        require_libraries()
        ours = {GRAPH, *(file.name for file in FILES)}
        if others := [
            path for path in self.folder.glob("*") if path.name not in ours and path.suffix != ".onnx"
        ]:
            raise MemhouseError(
                f"{self.folder} is to be replaced, but holds {others[0].name}.", "Move that away."
            )
        with tempfile.TemporaryDirectory(dir=private_folder(self.settings.home), prefix=".models") as scratch:
            made = private_folder(Path(scratch) / "made")
            for file in FILES:
                found = _find(file, source) if source else _download(file, Path(scratch))
                if found:
                    _check(file, Path(shutil.copyfile(found, made / file.name)))
                else:
                    raise MemhouseError(f"{source} has no {file.name}.", f"It is at {file.url}")
            from memhouse_engine.query.recall.model.graph import write_classifier

            write_classifier(made / WEIGHTS.name, made / GRAPH)
            shutil.rmtree(self.folder, ignore_errors=True)
            made.rename(self.folder)


def require_libraries() -> None:
    """Refuse to go on without the `semantic` extra. Call it before importing any of that."""
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        remedy = "Install memhouse-tui again with its extra: `pip install '.[semantic]'` in its folder."
        raise MemhouseError(f"The model needs {', '.join(missing)}, which this installation lacks.", remedy)


def _find(file: HubFile, folder: Path) -> Path | None:
    return next((path for path in (folder / file.name, folder / file.path) if path.is_file()), None)


def _download(file: HubFile, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(
            hf_hub_download(file.model, file.path, revision=file.revision, local_dir=folder, token=False)
        )
    except Exception as error:  # The hub's client lets through the errors of whichever HTTP library it uses.
        if isinstance(error, OSError) and error.filename:
            raise from_system(error) from error
        urls = "".join(f"\n  {each.url}" for each in FILES)
        remedy = f"Try again, or put these in a folder and give it to --from:{urls}"
        raise MemhouseError(f"The model could not be downloaded ({type(error).__name__}).", remedy) from error


def _check(file: HubFile, copy: Path) -> None:
    with copy.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != file.sha256:
            raise MemhouseError(
                f"{file.name} is not the published file: its SHA-256 differs.", f"It is at {file.url}"
            )
