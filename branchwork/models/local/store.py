"""From a model's name to a whole GGUF file on disk: the default, and the cache."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from branchwork.errors import UsageError
from branchwork.models.local.header import read_header
from branchwork.models.local.hub import RemoteFile, Repository
from branchwork.models.local.reporter import Reporter

DEFAULT = "HuggingFaceTB/SmolLM3-3B"
QUANTIZATIONS = ("q4_k_m", "q4_0", "q4_k_s", "q5_k_m", "q6_k", "q8_0")
MAX_DESCRIPTION_BYTES = 100_000_000
_REPO = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


@dataclass(frozen=True)
class Weights:
    path: Path
    name: str
    spec: str


def find_weights(name: str, reporter: Reporter) -> Weights:
    """The file for `local`, `local:REPO` or `local:FILE.gguf`, fetched if need be."""
    choice = name.removeprefix("local:")
    if name.startswith("local:") and choice.lower().endswith(".gguf"):
        path = Path(os.path.abspath(os.path.expanduser(choice)))
        return Weights(path, path.name, f"local:{path}")
    is_repo = name.startswith("local:") and _REPO.fullmatch(choice) and not re.search(r"--|\.\.", choice)
    if name != "local" and not is_repo:
        raise UsageError(f"{name!r} names no embedded model. Use local, local:OWNER/REPO or local:FILE.gguf.")
    try:
        return _from_hub(choice if is_repo else DEFAULT, reporter)
    except OSError as error:
        raise UsageError(
            f"Cannot write to the model cache {_cache()}: {error.strerror or error}. Set BRANCHWORK_CACHE to move it."
        ) from error


def needs_download(name: str) -> bool:
    repo = DEFAULT if name == "local" else name.removeprefix("local:")
    return not name.lower().endswith(".gguf") and not _cached(repo).exists()


def _cache() -> Path:
    folder = os.environ.get("BRANCHWORK_CACHE") or platformdirs.user_cache_dir("branchwork")
    return Path(folder).expanduser().absolute() / "models"


def _cached(repo: str, suffix: str = "gguf") -> Path:
    return _cache() / f"{repo.replace('/', '--')}.{suffix}"


def _from_hub(repo: str, reporter: Reporter) -> Weights:
    target = _cached(repo)
    if not target.exists():
        lock = filelock.FileLock(_cached(repo, "lock"))
        try:
            held = lock.acquire(blocking=False)
        except filelock.Timeout:
            reporter.say(f"Waiting for another Branchwork process to finish fetching {repo}.")
            held = lock.acquire()
        with held:
            if not target.exists():
                _fetch(Repository.look_up(repo), target, reporter)
    return Weights(target, repo, f"local:{repo}")


def _fetch(repo: Repository, target: Path, reporter: Reporter) -> None:
    """Build the model in a scratch folder. Only the final rename makes it look whole."""
    from branchwork.models.local.convert import Unconvertible

    scratch = _cached(repo.name, "partial")
    for abandoned in scratch.rglob("*.incomplete"):
        abandoned.unlink()
    try:
        if ready_made := _choose_gguf(repo):
            (built,) = _download(repo, [repo.describe(ready_made)], scratch, reporter)
        else:
            built = _download_and_convert(repo, scratch, reporter)
    except Unconvertible as error:
        shutil.rmtree(scratch, ignore_errors=True)
        raise UsageError(f"Cannot use {repo.name}: {error}. Choose a repository of GGUF files.") from error
    try:
        read_header(built, shown_as=f"The model in {repo.name}")
        with built.open("r+b") as file:
            os.fsync(file.fileno())
        built.replace(target)
    finally:
        shutil.rmtree(scratch)


def _choose_gguf(repo: Repository) -> str | None:
    files = sorted(file for file in repo.files if file.lower().endswith(".gguf") and "mmproj" not in file.lower())
    single = [file for file in files if not re.search(r"-\d{5}-of-\d{5}\.gguf$", file)]
    preferred = [file for kind in QUANTIZATIONS for file in single if kind in file.lower()]
    if preferred or len(single) == 1:
        return (preferred or single)[0]
    if files:
        raise UsageError(
            f"{repo.name} has no single GGUF file of a usual quantization. Download one, and use local:FILE.gguf."
        )
    return None


def _download_and_convert(repo: Repository, scratch: Path, reporter: Reporter) -> Path:
    from branchwork.models.local import convert  # It needs the `local` extra, and `needs_download` must not.

    shards = [file for file in repo.files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", file)]
    if not shards or not set(convert.DESCRIPTION_FILES) <= set(repo.files):
        raise convert.Unconvertible("it has neither a GGUF file nor safetensors weights with a tokenizer.json")
    # The small files come first, so that an unsupported model is turned down before gigabytes are fetched.
    texts = {}
    for file in map(repo.describe, sorted({*convert.DESCRIPTION_FILES, convert.TEMPLATE_FILE} & set(repo.files))):
        if file.size > MAX_DESCRIPTION_BYTES:
            raise convert.Unconvertible(f"its {file.name} is over {_size(MAX_DESCRIPTION_BYTES)}")
        texts[file.name] = repo.download(file, scratch, lambda held: None).read_bytes()
    description = convert.describe(texts)
    sources = _download(repo, [repo.describe(shard) for shard in shards], scratch, reporter, convert.SIZE_RATIO)
    built = scratch / "converted"
    convert.convert(description, sources, built, lambda fraction: reporter.progress("Converting", fraction))
    return built


def _download(
    repo: Repository, files: list[RemoteFile], scratch: Path, reporter: Reporter, ratio: float = 0
) -> list[Path]:
    """`ratio` is the size of what the files will be converted to, against their own."""
    total = sum(file.size for file in files)
    held = sum(file.size for file in files if (scratch / file.name).exists())
    result = int(total * ratio)
    needed, free = total - held + result, shutil.disk_usage(_cache()).free
    if needed > free:
        raise UsageError(
            f"{repo.name} needs {_size(needed)} in {_cache()}, which has {_size(free)} free. "
            "Make room, or set BRANCHWORK_CACHE to another folder."
        )
    resumed = f", of which {_size(held)} is already here" if held else ""
    kept = f" It is converted once, and about {_size(result)} is kept." if ratio else ""
    reporter.say(f"Downloading {repo.name} ({_size(total)}{resumed}) to {_cache()}.{kept}")
    paths, done = [], 0

    def progress(held: int) -> None:
        reporter.progress("Downloading", (done + held) / total)

    for file in files:
        paths.append(repo.download(file, scratch, progress))
        done += file.size
    return paths


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
