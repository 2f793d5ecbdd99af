"""Driving a run on one machine: start the steps that are due, read the inbox, stop cleanly."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

from branchwork.data_structure.questions import InboxMessage, Pause
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.errors import JournalError
from branchwork.workflow.abandoning import abandon, finish
from branchwork.workflow.budget import out_of_time
from branchwork.workflow.run import Run
from branchwork.workflow.schedule import Step, steps_to_start

_POLL_SECONDS = 0.1
_LATE = {"steer": "A steering message", "skip": "A request to skip"}


async def drive(run: Run, stale: int = 0) -> None:
    """Go on until the run ends or pauses. Requests to stop, up to the letter `stale`, were for an earlier driver."""
    run.clear_drafts(list(run.state.tree.workers()))
    read = 0
    flying: dict[asyncio.Task[Pause | None], Step] = {}
    pause: Pause | None = None
    breach = None
    try:
        while not run.state.ended:
            if run.options.gate:
                await run.options.gate()
                if run.state.ended:
                    break
            letters = [] if any(step.action == "end" for step in flying.values()) else run.log.inbox(read)
            read = letters[-1][0] if letters else read
            if said := steering(run.state, letters):
                run.log.record(*said)
                await _abandon(flying, only=[task for task, step in flying.items() if _is_moot(run.state, step)])
            requests = [letter for number, letter in letters if number > stale]
            if any(letter.kind == "cancel" for letter in requests):
                await _abandon(flying)
                return await finish(_leave(run, stale))
            if run.state.breach is not breach:
                breach, pause = run.state.breach, None
                await _abandon(flying)
            pause = pause or reason_to_pause(run.state, requests)
            if pause is None:
                for step in steps_to_start(run.state, flying.values()):
                    flying[asyncio.create_task(run.perform(step))] = step
            elif not flying:
                return await finish(_leave(run, stale, ev.RunPaused(reason=pause.reason, message=str(pause))))
            else:
                # Calls in flight are paid for or half done, so they finish; waits for a retry or a person do not.
                run.person.stop_waiting()
                run.services.pool.interrupt()
            landed, _ = await asyncio.wait(flying, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            # If one raises, the others are still in `flying`, so that their errors are collected too.
            pause = next(filter(None, [pause, *[task.result() for task in landed]]), None)
            for task in landed:
                del flying[task]
    except asyncio.CancelledError:
        with suppress(asyncio.CancelledError):
            await _abandon(flying)
        with suppress(JournalError):
            await finish(_leave(run, stale))
        raise
    finally:
        await _abandon(flying)
        run.close()
    for late in sorted({_LATE[letter.kind] for _, letter in run.log.inbox(read) if letter.kind in _LATE}):
        run.options.notify(f"{late} came as the run was ending, so it was not used; a retry will read it.")
    return None


async def _leave(run: Run, stale: int, *paused: ev.RunPaused) -> None:
    """Let go of a run with no step in flight. A cancel counts up to the last moment, as no later driver reads it."""

    def is_cancelled() -> bool:
        return any(letter.kind == "cancel" for _, letter in run.log.inbox(stale))

    if run.state.status == "running" and not is_cancelled():
        run.log.record(*await run.stopping(), *paused)
    if not run.state.ended and is_cancelled():
        await run.cancel()


def reason_to_pause(state: RunState, letters: Iterable[InboxMessage]) -> Pause | None:
    """With only the last word left to write, there is nothing to save by pausing, unless a worker cannot write it."""
    ending = state.tree.root.status == "done" or state.breach
    for letter in letters:
        if letter.kind == "pause" and (not ending or letter.reason == "worker"):
            return Pause(letter.reason, letter.text or "paused on request; `branchwork resume` goes on")
    return None if ending else out_of_time(state)


def steering(state: RunState, letters: Iterable[tuple[int, InboxMessage]]) -> list[ev.Event]:
    """What a person has said that is not on record yet: messages, skips, and answers that no step waits for."""
    said, latest = list[ev.Event](), {}
    for number, letter in letters:
        if letter.kind == "steer" and number > state.letters_read:
            said.append(ev.Steered(text=letter.text, letter=number))
        elif letter.kind == "skip" and number > state.letters_read:
            said.append(ev.SkipAsked(task=letter.text, letter=number))
        elif letter.kind == "response":
            latest[letter.question] = letter.response
    answers = ((each, latest.get(each.id)) for each in state.blocked.values())
    return [*(ev.Responded(task=q.task, question=q.id, response=answer) for q, answer in answers if answer), *said]


def _is_moot(state: RunState, step: Step) -> bool:
    """Now that a person has spoken. A step that commits or merges is left to finish."""
    if step.action == "ask" or (step.action == "review" and state.to_skip):
        return True
    dropping = {each.id for task in state.to_skip for each in state.tree.walk(state.tree[task])}
    return step.task in dropping and step.action in ("plan", "execute", "check", "judge", "reflect", "refine")


async def _abandon(
    flying: dict[asyncio.Task[Pause | None], Step], only: Sequence[asyncio.Task[Pause | None]] | None = None
) -> None:
    tasks = list(flying) if only is None else only
    for task in tasks:
        del flying[task]
    await abandon(tasks)
