"""The command that runs a run's proof again."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from branchwork.cli import exit_codes, output
from branchwork.cli.options import RunId, Shared
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from branchwork.checks.added_kinds import Kinds
    from branchwork.checks.proof import Rerun, SavedRun
    from branchwork.config.settings import Settings

SETTINGS = ("check_timeout", "sandbox", "allow_net", "allow_domains", "allow_read", "pass_env", "plugins")
"""Those that bear on running a check."""


def verify(
    shared: Shared,
    run: RunId = None,
    file: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="Take the proof from what --json printed, as in CI.")
    ] = None,
    export: Annotated[
        str | None, typer.Option("--export", metavar="DIR", help="Run nothing: write the proof there, as scripts.")
    ] = None,
) -> int:
    """Run a run's proof again, with no model.

    Of a run that failed with findings, it also runs their commands, to tell whether they are mended by now.
    """
    from branchwork.checks.proof import SavedRun, open_findings, reruns, run_proof
    from branchwork.cli.signals import until_stopped
    from branchwork.cli.views.marks import marks_for
    from branchwork.cli.views.proof import requirement_lines
    from branchwork.config.sources import load_settings
    from branchwork.data_structure.result import result_of
    from branchwork.data_structure.run.events import ENDED
    from branchwork.workflow.branching import as_committed

    if file is not None and run is not None:
        raise UsageError("give a run or --from FILE, not both")
    if file is not None:
        state = None
        saved, loaded, name = _read(Path(file)), shared.load(), f"the run in {file}"
    else:
        with shared.records() as records:
            state = records.state(records.find(run, shared.workspace))
        saved, name = SavedRun.model_validate(result_of(state).model_dump()), f"run {state.id}"
        flags = {**shared.flags, "workspace": shared.flags["workspace"] or state.start.listed_in}
        loaded = load_settings(flags, trust=shared.trust, stored=state.settings)
    if saved.status not in ("done", "unverified") and not (saved.branch or open_findings(saved)):
        raise UsageError(f"{name} is not done, so its proof is not whole; `branchwork show` says why")
    for dropped in (*saved.inherited, *saved.inherited_holdout):
        if dropped.outcome == "failed":
            output.note(f"An earlier run's check was dropped in this one, and is left out: {dropped.description}")
    if not (proof := reruns(saved)):
        raise UsageError(
            "there is no proof to run: the run had no check, and its evaluator gave no command. "
            "`branchwork show` says how it was verified; to be sure of a proof, start a run with --check COMMAND"
        )
    if export is not None:
        return _export(export, proof, saved)
    with redirect_stdout(sys.stderr):  # A plugin may print.
        kinds = _kinds(loaded.settings) if any(each.milestone.check for each in proof) else {}
        with as_committed(state, loaded) if state else nullcontext(loaded) as there:
            results, left_out = until_stopped(run_proof(there, proof, kinds, saved.proof_files))
    passed = sum(each.met for each in results)
    if shared.json:
        output.out_json([each.model_dump(exclude={"evidence", "unproven"}) for each in results])
    else:
        output.styled(sys.stdout, requirement_lines(results, marks_for(sys.stdout), whole=True))
        output.note(f"{passed} of {len(results)} hold.")
    for why in left_out:
        output.note(f"Not run: {why}")
    if saved.status != "done":
        again = " `branchwork review` tests a fix." if open_findings(saved) else ""
        stands = "ended" if saved.status in ENDED else "is"
        output.note(f"The run {stands} {saved.status}, so these checks do not show that its goal is met.{again}")
    if passed < len(results):
        return exit_codes.FAILED
    return exit_codes.UNVERIFIED if left_out or saved.status != "done" else exit_codes.DONE


def _export(folder: str, proof: "list[Rerun]", saved: "SavedRun") -> int:
    from branchwork.checks.proof_export import export

    if not folder.strip():
        raise UsageError("--export is empty: give a folder")
    written, left_out = export(Path(folder).expanduser(), proof, saved.proof_files)
    unshown = (each for each in saved.findings if each.status == "open" and not each.run)
    for why in (*left_out, *(f"{each.id}, an open finding that has no command" for each in unshown)):
        output.note(f"Left out: {why}")
    output.note(f"Checks written: {written}. From the project's root, {Path(folder, 'run.sh')} runs them.")
    return exit_codes.DONE


def _kinds(settings: "Settings") -> "Kinds":
    from branchwork.plugins import load_plugins

    return load_plugins(settings.model_copy(update={"agent": None}), output.note).kinds


def _read(path: Path) -> "SavedRun":
    from pydantic import ValidationError

    from branchwork.checks.proof import SavedRun
    from branchwork.config.text_file import read_text
    from branchwork.data_structure.validation import explain

    try:
        return SavedRun.model_validate_json(read_text(path))
    except ValidationError as error:
        raise UsageError(f"{path} is not what `branchwork show --json` prints: {explain(error)}") from error
