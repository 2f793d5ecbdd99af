"""The `branchwork` command, with the labels and results hidden from its sandbox.

A sandbox shows the checkout of an editable install, and has no setting to hide it.
"""

import runpy
from pathlib import Path
from unittest.mock import patch

from branchwork.workspace.sandbox import view

if __name__ == "__main__":
    hidden = [Path(__file__).resolve().parents[2] / name for name in ("benchmarks", "build", ".git")]
    private = view.private_folders
    with patch.object(view, "private_folders", lambda settings: [*private(settings), *filter(Path.is_dir, hidden)]):
        runpy.run_module("branchwork", run_name="__main__")
