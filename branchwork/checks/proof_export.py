"""Writing a proof out as scripts and tests, which run with no Branchwork."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from branchwork.checks import proof_files
from branchwork.checks.in_a_copy import SERVER_SECONDS
from branchwork.checks.proof import Rerun
from branchwork.data_structure.plan import ANSWER_FILE, CommandCheck, FileCheck
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import UsageError

_RUNNER = f"""#!/usr/bin/env bash
# Written by `branchwork verify --export`. Run it from the project's root: it exits 0 if every check holds.
# A check may write files, so use a checkout that can be thrown away.
here=$(cd "$(dirname "$0")" && pwd)
if [ -d "$here/{proof_files.FOLDER}" ] && [ "$here" != "$PWD" ]; then
  trap 'rm -rf {proof_files.FOLDER}' EXIT
  mkdir -p {proof_files.FOLDER} && cp -R "$here/{proof_files.FOLDER}/." {proof_files.FOLDER}
fi
status=0
for check in "$here"/checks/*.sh; do
  title=$(sed -n '1s/^# //p' "$check")
  if output=$({ANSWER_FILE}="${{check%.sh}}.answer" bash "$check" 2>&1 </dev/null); then
    printf 'ok      %s\\n' "$title"
  else
    printf 'FAILED  %s\\n%s\\n' "$title" "$output"
    status=1
  fi
done
exit $status
"""


def export(folder: Path, proof: Sequence[Rerun], files: Mapping[str, str]) -> tuple[int, list[str]]:
    """How many checks it wrote, and why each other one is left out. It replaces only an earlier export."""
    left_out = [f"a held-out check, which models could read: {each.milestone.run}" for each in proof if each.held_out]
    shown = [each for each in proof if not each.held_out]
    left_out += [f"a check in Python: {each.milestone.description}" for each in shown if not _is_shell(each)]
    if not (checks := [each for each in shown if _is_shell(each)]):
        raise UsageError(f"no check can be written as a script. There is only {left_out[0]}")
    try:
        _make_room(folder)
        (folder / "run.sh").write_text(_RUNNER, encoding="utf-8")
        (folder / "run.sh").chmod(0o755)
        for number, each in enumerate(checks, 1):
            words = "-".join(re.findall(r"[a-z0-9]+", each.milestone.description.lower()))[:50]
            script = folder / "checks" / f"{number:0{len(str(len(checks)))}}-{words}.sh"
            script.write_text("\n".join([*_lines(each), ""]), encoding="utf-8")
            if each.milestone.reads_answer:
                script.with_suffix(".answer").write_text(each.task.result, encoding="utf-8")
        needed = proof_files.needed_by((each.milestone.run or "" for each in checks), files)
        proof_files.write(folder.resolve(), needed)
    except OSError as error:
        raise UsageError(f"cannot write the proof to {folder}: {error}") from error
    return len(checks), left_out


def _is_shell(rerun: Rerun) -> bool:
    return all(isinstance(each, CommandCheck | FileCheck) for each in rerun.milestone.checks)


def _make_room(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        if not (folder / "run.sh").is_file() or b"verify --export" not in (folder / "run.sh").read_bytes():
            raise UsageError(f"{folder} holds other files; give --export a new or empty folder")
        for part in ("checks", proof_files.FOLDER):
            shutil.rmtree(folder / part, ignore_errors=True)
    (folder / "checks").mkdir(parents=True)


def _lines(rerun: Rerun) -> Iterator[str]:
    check = rerun.milestone
    yield f"# {printable(one_line(check.description, 300))}"
    if check.file:
        name = shlex.quote(check.file)
        yield f"test -s {name} || {{ echo {name} is missing or empty; exit 1; }}"
        if check.contains is not None:
            text = shlex.quote(check.contains.rstrip("\n"))
            yield f"[[ $(cat -- {name}) == *{text}* ]] || {{ echo {name} lacks its text; exit 1; }}"
    if rerun.task.served:
        yield "set -m; trap 'for job in $(jobs -p); do kill -- -$job; done' EXIT"
        yield from (f"bash -c {shlex.quote(each)} >/dev/null 2>&1 &" for each in rerun.task.served)
        attempt = f"bash -c {shlex.quote(check.run or 'true')} && exit"
        yield f"for _ in $(seq {SERVER_SECONDS}); do {attempt}; sleep 1; done; exit 1"
    elif check.run:
        yield check.run
