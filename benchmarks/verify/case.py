"""The cases, their labels, and a repository for each."""

import shutil
import subprocess
from pathlib import Path
from typing import Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from branchwork.errors import BranchworkError, UsageError

CASES = Path(__file__).with_name("cases.yaml")
_COMMIT = Field(pattern=r"^[0-9a-f]{40}$")
Model = TypeVar("Model", bound=BaseModel)


class Entry(BaseModel):
    """Part of a file that people edit, where a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid")


class Case(Entry):
    """All that a reviewer may know."""

    repository: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    base: str = _COMMIT
    head: str = _COMMIT
    goal: str


class Label(Entry):
    kind: Literal["faulty", "large", "stood"]
    fault: str = ""
    introduced_by: str = ""
    fixed_by: str = ""


class Suite(Entry):
    cases: dict[str, Case]
    labels: dict[str, Label]


def read_yaml(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(yaml.safe_load(path.read_bytes()))
    except (yaml.YAMLError, ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None


def git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", "-C", folder, *words], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise BranchworkError(f"git {words[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout


def prepare(case: Case, folder: Path, mirror: Path | None) -> None:
    """Check out the case's head in `folder`, with the tag `base`, and write its goal beside it."""
    if not folder.exists():
        _fetch(case, folder, mirror)
    if git(folder, "rev-parse", "HEAD", "base").split() != [case.head, case.base] or git(folder, "status", "-s"):
        raise UsageError(f"{folder} differs from its case; remove it, and it is prepared again")
    folder.with_name(f"{folder.name}.goal").write_text(case.goal + "\n", "utf-8")


def _fetch(case: Case, folder: Path, mirror: Path | None) -> None:
    source = mirror.resolve() / case.repository.replace("/", "+") if mirror else f"https://github.com/{case.repository}"
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    git(partial, "init", "--quiet")
    # Unlike a clone, this brings only the head's ancestors, and leaves no address at which to find the fix.
    git(partial, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(source), case.head)
    git(partial, "checkout", "--quiet", "-B", "change", case.head)
    git(partial, "update-ref", "refs/tags/base", case.base)
    partial.rename(folder)
