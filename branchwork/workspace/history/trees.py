"""Telling caches and installed packages from other folders, and removing folders."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from branchwork.config.ignore import is_environment, is_environments_own

PURE_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
"""They hold nothing that anyone asks for, unlike `target`, so they are neither copied nor merged."""


def is_cache(folder: str | Path) -> bool:
    tagged = os.path.exists(f"{folder}/CACHEDIR.TAG") and not os.path.exists(f"{folder}/pyvenv.cfg")
    return tagged or os.path.basename(folder) in PURE_CACHES


def is_installed(root: Path, folder: Path) -> bool:
    """Whether it holds installed packages, and nothing of the user's."""
    return (
        folder.name == "node_modules" or is_environments_own(root, folder.as_posix()) or is_environment(root / folder)
    )


def installed_in(*roots: Path, caches: bool = False) -> Callable[[str], bool]:
    """Gives whether a path lies among installed packages, or with `caches` in one of those, under any of the roots."""

    @cache
    def holds(folder: str) -> bool:
        if not folder:
            return False
        return holds(folder.rpartition("/")[0]) or any(
            is_installed(root, Path(folder)) or (caches and is_cache(root / folder)) for root in roots
        )

    return lambda path: holds(path.rpartition("/")[0])


def remove_folder(folder: Path) -> None:
    """Raises OSError if it holds more than caches. Left with those, it would still pass for a Python package."""
    if not folder.is_symlink() and all(map(is_cache, held := list(folder.iterdir()))):
        for each in held:
            shutil.rmtree(each)
    folder.rmdir()


def remove_tree(path: Path) -> None:
    """Or a file, or a link."""
    with suppress(OSError):
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Overlays and some build tools leave folders that even their owner may not enter or change.
        with suppress(OSError):
            path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                with suppress(OSError):
                    if not folder.is_symlink():
                        folder.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
