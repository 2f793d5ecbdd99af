"""An agent that hands its subtasks to a program which speaks the Agent Client Protocol, such as Claude Code."""

from collections.abc import Mapping
from typing import Any, ClassVar

from branchwork.acp_client.program import Program, TurnFailed
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing.notes import noted_in_words
from branchwork.agents.briefing.sections import fixed_files
from branchwork.agents.executor import WorkBriefing
from branchwork.agents.external.acp_turn import AcpTurn, Thread
from branchwork.agents.external.work_context import Task, WorkContext
from branchwork.config.settings import Settings
from branchwork.errors import BranchworkError
from branchwork.own_errors import pause_for
from branchwork.prompts.templates import placeholders_in, render

_ORDERS = (
    "You do one subtask of a larger goal, in the current folder. Do this subtask only; the others are handled "
    "separately. Nobody can answer a question, so decide for yourself. The milestones are checked when you stop, so a "
    "claim alone fails. Never change a test or a check to make it pass; if it cannot be done honestly, say why. "
    "Your last message is the subtask's result. In it, on lines of their own, you may put what all later subtasks "
    "should know (design, commands, pitfalls) between <notes> and </notes>, and the new choices that you made where "
    "the goal is open, one a line, between <assumptions> and </assumptions>."
)


class AcpAgent(BaseAgent):
    """Each attempt is a new conversation, which is told of the last one's failure. Findings go to the same one."""

    program: ClassVar[Program]

    async def work(self, task: Task, context: WorkContext) -> str:
        session = context._session
        run = session.context
        own = render(
            self.prompt,
            dict.fromkeys(placeholders_in(self.prompt), "") | WorkBriefing.of(run).model_dump() | {"mode": "tools"},
        )
        prompt = "\n\n".join(filter(None, [own, _ORDERS, fixed_files(run.settings), context.prompt]))
        turn = AcpTurn(run, task.id, run.workspace, session.progress, session.record)
        attempt = run.conversation
        thread = Thread(attempt.seq, attempt.follow_up, attempt.follow_ups, attempt.follow_ups + 1)

        async def take() -> str:
            async with turn.workspace.writing(task.id, turn.writing):
                result, notes = noted_in_words(task.id, await turn.take(self.program, prompt, thread))
            run.log.record(*notes)
            return result

        try:
            return await session.soon(take)
        except TurnFailed:
            raise
        except Exception as error:  # Only a failed turn is the agent's fault.
            session.pause = session.pause or (error if isinstance(error, BranchworkError) else pause_for(error))
            raise


def acp_agent(command: str, ability: str, **fields: Any) -> type[AcpAgent]:
    """The class is named for the program, since messages name an agent by its class."""
    program = Program.find(command)
    return type(program.name, (AcpAgent,), {"program": program, "abilities": (ability,), **fields})


def exposures(programs: Mapping[str, Program], settings: Settings) -> list[str]:
    """What the run promises, and cannot hold such a program to."""
    names = ", ".join(sorted({program.name for program in programs.values()}))
    if names and settings.allow_domains:
        return [f"--allow-domain does not bind {names}, which needs the network to reach its model"]
    return []
