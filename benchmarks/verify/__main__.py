"""Review real commits, with `branchwork review` and with one request. Run it again to go on where it stopped."""

import argparse
import json
import shlex
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.goals.confinement import CHECKOUT
from benchmarks.goals.passes import say
from benchmarks.verify.arms import ARMS, ENDPOINT_FLAGS
from benchmarks.verify.case import CASES, Case, Suite, prepare, read_yaml
from benchmarks.verify.report import report, result_path
from branchwork.errors import BranchworkError, UsageError

_OUT = CHECKOUT / "build" / "verify" / "results"


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(prog="python -m benchmarks.verify", description=__doc__)
    add = flags.add_argument
    add("names", nargs="*", metavar="CASE", help="such as case-07 (default: all)")
    add("--arm", choices=ARMS, help="default: both")
    add("--cases", type=Path, default=CASES, metavar="FILE", help="another file of cases")
    add("--mirror", type=Path, metavar="DIR", help="holds git directories named OWNER+NAME, to use in place of GitHub")
    add("--work", type=Path, metavar="DIR", help="where to keep the repositories (default: a temporary folder)")
    add("--out", type=Path, default=_OUT, metavar="DIR", help="default: build/verify/results")
    add("--prepare", action="store_true", help="only make the repositories, in --work")
    add("--report", action="store_true", help="only print the table")
    add("--gradings", type=Path, metavar="FILE", help="for --report (default: gradings.yaml in --out)")
    add("--review-flags", type=shlex.split, default=[], metavar="TEXT", help="more flags for `branchwork review`")
    for name in ENDPOINT_FLAGS:
        add(f"--{name.replace('_', '-')}", help="as for `branchwork review`")
    return flags


def run_case(name: str, case: Case, work: Path, flags: argparse.Namespace) -> None:
    folder = work.resolve() / name
    if flags.prepare:
        prepare(case, folder, flags.mirror)
        return
    for arm in [flags.arm] if flags.arm else ARMS:
        path = result_path(flags.out, arm, name)
        if path.exists():
            continue
        prepare(case, folder, flags.mirror)
        path.parent.mkdir(parents=True, exist_ok=True)
        started = time.monotonic()
        result = ARMS[arm](case, folder, flags) | {"seconds": round(time.monotonic() - started)}
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(result, indent=2) + "\n", "utf-8")
        partial.replace(path)
        say(f"Wrote {path}")


def run(flags: argparse.Namespace) -> int:
    suite = read_yaml(flags.cases, Suite)
    if flags.report:
        print(report(suite, flags.out, flags.gradings or flags.out / "gradings.yaml"))
        return 0
    if unknown := [name for name in flags.names if name not in suite.cases]:
        raise UsageError(f"{flags.cases} has no case named {unknown[0]}")
    if not (flags.prepare or flags.model):
        raise UsageError("name the model to measure with --model")
    if flags.prepare and not flags.work:
        raise UsageError("--prepare needs --work, the folder for the repositories")
    unfinished = []
    for name in flags.names or suite.cases:
        try:
            with tempfile.TemporaryDirectory() as temporary:
                run_case(name, suite.cases[name], flags.work or Path(temporary), flags)
        except BranchworkError as error:
            say(f"{name}: {error}")
            unfinished.append(name)
    if unfinished:
        say(f"Not finished: {' '.join(unfinished)}. The same command tries them again.")
    return 1 if unfinished else 0


def main(words: list[str] | None = None) -> int:
    try:
        return run(parser().parse_intermixed_args(words))
    except (BranchworkError, OSError) as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from here.")
        return 130


if __name__ == "__main__":
    sys.exit(main())
