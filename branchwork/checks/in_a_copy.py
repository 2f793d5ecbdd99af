"""Running checks in a throwaway copy of the workspace, with the servers that they need."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing

from branchwork.data_structure.verdicts import Verdict
from branchwork.workspace.workspace import Workspace

SERVER_SECONDS = 15

_FIRST_SECONDS = 1


async def in_a_copy(
    workspace: Workspace,
    check: Callable[[Workspace], Awaitable[Verdict]],
    served: Sequence[str] = (),
) -> Verdict:
    """A background command may never listen, so it is given long to do that only if the check has failed without."""
    for seconds in (_FIRST_SECONDS, SERVER_SECONDS):
        with closing(await workspace.copy()) as copy:
            started = [await copy.sandbox.start(command, seconds) for command in served]
            verdict = await check(copy)
        if verdict.outcome != "failed" or not any(each.starting for each in started):
            break
    return verdict
