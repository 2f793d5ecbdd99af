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

_GOES_ON = "# It runs in the copy that the check before it left."
_RUNNER = f"""#!/usr/bin/env bash
# Written by `branchwork verify --export`. Run it from the project's root: it exits 0 if every check holds.
# A check may change or delete files, so it runs in a copy, which shares the installed packages.
shopt -s dotglob nullglob
here=$(CDPATH= cd "$(dirname "$0")" && pwd) && scratch=$(mktemp -d) || exit 2
clear_copy() {{ rm -rf "$copy" 2>/dev/null || {{ chmod -R u+w "$copy" && rm -rf "$copy"; }}; }}
unset $(git rev-parse --local-env-vars 2>/dev/null)
top=$(pwd -P) within=
if git ls-files --error-unmatch . >/dev/null 2>&1; then
  top=$(git rev-parse --show-toplevel) within=$(git rev-parse --show-prefix)
fi
copy=$scratch/${{top##*/}}
trap 'clear_copy; rmdir "$scratch" 2>/dev/null' EXIT

fresh_copy() {{
  clear_copy && mkdir "$copy" || return
  if [ -f "$top/.git" ]; then  # A copy of this file would lead to the real index and branches.
    git clone -q --shared --no-checkout "$top" "$copy" && git -C "$copy" read-tree HEAD
  fi
  for entry in "$top"/*; do
    if [ "${{entry##*/}}" = node_modules ] || [ -f "$entry/pyvenv.cfg" ]; then
      ln -s "$entry" "$copy/"
    elif [ ! -e "$copy/${{entry##*/}}" ]; then
      cp -RPp "$entry" "$copy/"
    fi
  done
  cd "$copy/$within" || return
  if [ -d "$here/{proof_files.FOLDER}" ]; then cp -R "$here/{proof_files.FOLDER}" .; fi
}}
same_copy() {{ cd "$copy/$within"; }}

status=0
for check in "$here"/checks/*.sh; do
  title=$(sed -n '1s/^# //p' "$check")
  if [ "$(sed -n 2p "$check")" = "{_GOES_ON}" ]; then enter=same_copy; else enter=fresh_copy; fi
  if output=$(exec 2>&1 </dev/null; $enter && {ANSWER_FILE}="${{check%.sh}}.answer" bash "$check"); then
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
    checks.sort(key=lambda each: not each.in_turn)
    try:
        _make_room(folder)
        (folder / "run.sh").write_text(_RUNNER, encoding="utf-8")
        (folder / "run.sh").chmod(0o755)
        for number, each in enumerate(checks, 1):
            words = "-".join(re.findall(r"[a-z0-9]+", each.milestone.description.lower()))[:50]
            script = folder / "checks" / f"{number:0{len(str(len(checks)))}}-{words}.sh"
            script.write_text("\n".join([*_lines(each, goes_on=each.in_turn and number > 1), ""]), encoding="utf-8")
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


def _lines(rerun: Rerun, goes_on: bool) -> Iterator[str]:
    check = rerun.milestone
    yield f"# {printable(one_line(check.description, 300))}"
    if goes_on:
        yield _GOES_ON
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
