"""What `done` means. The answer is stored with the run's end, so a change here does not change how an old run reads."""

from branchwork.data_structure.run.events import EndStatus
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import one_line


def status_of(state: RunState, files_kept_still: bool) -> tuple[EndStatus, str]:
    """How a run whose work is over ends and, if it is unverified, why.

    The goal has passed only if nothing speaks against it: see `outcome.conclude`. What is left to ask is whether
    anything speaks for it.
    """
    root, found = state.tree.root, state.verification
    if root.status != "done":
        return "failed", ""
    if not files_kept_still:
        return "unverified", "Files changed each time that the goal was verified. Retry once nothing writes to them."
    if lacking := one_line(", ".join(state.start.lacking_checks), 300):
        return "unverified", f"An earlier run's Python checks were not given again, so they did not run: {lacking}"
    if state.unreviewed:
        return "unverified", state.unreviewed
    if state.found_met or (not state.limits.verify and any(each.by_code for each in root.pinned)):
        return "done", ""
    if found.verdict and not found.verdict.advisory:
        return "unverified", found.verdict.evidence
    unasked = found.verdict.evidence if found.verdict else "A small model often judges wrong work to be right."
    if weakened := found.weakened:
        return "unverified", f"{unasked} The run changed what your checks rest on: {one_line(', '.join(weakened), 300)}"
    if found.turned:
        return "done", ""
    return "unverified", f"{unasked} No check of yours went from failing to passing; --check gives one."
