"""Performing a step: each action is handed what it needs, and what comes of it is recorded."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial

from branchwork.agents.ability import Ability
from branchwork.agents.briefing.outline import result_so_far
from branchwork.agents.context import AgentContext, Events, RunContext
from branchwork.agents.dispatcher import AGENT_FOR_STAGE
from branchwork.agents.external.acp_agent import exposures
from branchwork.agents.external.acp_turn import dismiss_idle
from branchwork.agents.scratch import ScratchCopies
from branchwork.checks import held_out, proof_files
from branchwork.checks.audit import audit, check_milestones
from branchwork.checks.baseline import baseline
from branchwork.checks.checker import Checker, ProtectedChanged
from branchwork.checks.confirming import confirm
from branchwork.checks.kinds import unmet
from branchwork.data_structure.questions import Pause, Unanswered
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.verdicts import Verdict
from branchwork.errors import BranchError, CopyError, ProviderError
from branchwork.journal.log import Log
from branchwork.own_errors import is_own, pause_for
from branchwork.profiles.selection import can_hunt, profile_for
from branchwork.telemetry.tracing import traced
from branchwork.workflow import background_commands, for_each, hunting, skipping, unfinished_work
from branchwork.workflow.abandoning import must_finish
from branchwork.workflow.budget import Budget
from branchwork.workflow.checkpoints import Checkpoints, stopping
from branchwork.workflow.commits import Commits
from branchwork.workflow.copies import Copies
from branchwork.workflow.ending import end
from branchwork.workflow.options import Options
from branchwork.workflow.outcome import conclude, last_attempt_fails
from branchwork.workflow.person import Person
from branchwork.workflow.plan_review import review
from branchwork.workflow.schedule import Step, goes_on_without, is_stuck, refinement_limit
from branchwork.workflow.services import Services, unseen_inputs
from branchwork.workflow.stale_writes import StaleWrites
from branchwork.workflow.ticks import Ticks
from branchwork.workspace.sandbox.jobs import OWNER
from branchwork.workspace.sandbox.output import WATCHER

_CHECKS = ("baseline", "check", "audit", "confirm", "holdout")


class Run:
    """A run in the hands of its driver."""

    def __init__(self, log: Log, services: Services, options: Options) -> None:
        self.log, self.state, self.services, self.options = log, log.state, services, options
        settings, workspace = services.settings, services.workspace
        workspace.touch()  # Another process may have had the last turn.
        log.listeners.append(options.on_event)
        log.secrets = workspace.secrets
        self._checkpoints = Checkpoints(log, workspace)
        self.person = Person(log, options.human, self._checkpoints.waiting)
        self._scratch, self._copies = ScratchCopies(log.state), Copies(log, services, self._checkpoints)
        task_list = log.state.start.task_list
        self._ticks = Ticks(log, workspace, task_list, self._checkpoints) if task_list else None
        self._commits = Commits(log, workspace, self._ticks) if log.state.start.branch else None
        self._stale_writes = StaleWrites(workspace.folder)
        budget = Budget(log.state)
        self._context = RunContext(
            log=log,
            settings=settings,
            workspace=workspace,
            checker=Checker(log.state, settings, workspace, self.person.ask, log.warn, options.checks, services.kinds),
            all_tools=services.tools,
            functions=services.functions,
            specialists=services.dispatcher.specialists,
            models=services.models,
            reserve=budget.reserve,
            afford=budget.afford,
            ask_person=self.person.ask,
            answer_type=options.answer_type,
            copies=self._scratch,
            idle_agents=services.idle_agents,
            workspace_of=self._copies.workspace_of,
            interrupted=services.pool.interrupted,
            on_text=lambda task, text: options.on_text(task, log.secrets.hide_known(text)),
            on_output=options.on_output,
        )

    def close(self) -> None:
        self._scratch.sweep(all_of_them=True)

    async def stopping(self) -> Events:
        """The events with which it leaves the workspace to the user. No step may be in flight."""
        background_commands.end_all(self.services.workspace)
        return await stopping(self.state, self.services.settings.home)

    async def cancel(self) -> None:
        """No step may be in flight."""
        self.log.record(*await self._end(cancelled=True))

    async def _end(self, cancelled: bool = False) -> Events:
        must_finish()
        background_commands.end_all(self.services.workspace)
        return await end(self.state, self.services.settings.home, cancelled)

    def prepare(self) -> None:
        """Before the first step: guard the files that the run's record names, and warn of what is weak."""
        workspace, sandbox = self.services.workspace, self.services.workspace.sandbox
        workspace.guard(self.state.protected.keys() - self.services.settings.protect, self.state.start.hidden)
        workspace.secrets.refresh()
        shown = [each.conversations for task in self.state.tree.walk() for each in (task, *task.rivals)]
        workspace.secrets.were_shown(repr([self.state.start, *shown]))
        exposed = [
            *held_out.warnings(self.state, sandbox),
            *exposures(self.services.programs, self.services.settings),
        ]
        notices = self.state.start.branch.notices if self.state.start.branch else ()
        notices += self.state.start.task_list.notices if self.state.start.task_list else ()
        for warning in (*notices, *sandbox.warnings, *exposed, *unseen_inputs(self.services, self.state.start)):
            self.log.warn(warning)

    def traced(self) -> AbstractAsyncContextManager[None]:
        services = self.services
        models = {ability: model.name for ability, model in services.models.items()}
        return traced(self.log, models, services.tools, services.settings.trace_content, self.options.notify)

    async def perform(self, step: Step) -> Pause | None:
        """Do one step's I/O and record what came of it. Returns why the run must pause, if it must."""
        task, log = (
            self.state.tree.worker(step.task, step.rival),
            self.log.within(step.task, step.rival, step.conversation),
        )
        workspace = self._copies.workspace_of(task)
        OWNER.set(task.worker)
        WATCHER.set(partial(self.options.on_output, task.id) if step.action in _CHECKS else None)
        self.services.workspace.watchers[task.id] = self._ticks or self._checkpoints
        try:
            try:
                self._tick()
                if self._commits:
                    await self._commits.before(step, task)
                if await self._copies.prepare(task, starts_attempt=step.action == "execute" and not task.attempt):
                    return None
                apart = self._ticks if step.action == "execute" and workspace is not self.services.workspace else None
                with apart.in_copy(workspace.folder.root, task.id) if apart else nullcontext():
                    events = background_commands.lost(task, workspace) or await self._act(step, task, log)
                if self._commits:
                    events = await self._commits.after(step, task, events, self._context.checker)
                events = [last_attempt_fails(self.state, log.marked(event)) for event in events]
                if not self._commits or self.state.branch.holder == task.id:  # Or else it waits for its turn.
                    events = await self._copies.with_failed_work(task, events)
                await self._record(background_commands.settle(self.state, task, workspace, events))
            except ProtectedChanged as change:
                workspace.sandbox.end_background(task.worker)
                self.log.record(ev.ProtectionBroken(task=task.id, evidence=str(change)))
        except Pause as pause:
            return pause
        except ProviderError as error:
            return Pause("provider", str(error))
        except BranchError as error:
            return Pause("branch", str(error))
        except CopyError as error:
            return Pause("copy", str(error))
        except Exception as error:
            if not is_own(error):
                raise
            return pause_for(error)
        finally:
            if step.action in _CHECKS:
                self.options.on_output(task.id, "")
        return None

    async def _act(self, step: Step, task: Subtask, log: Log) -> Events:
        state, context = self.state, replace(self._context_for(task), log=log)
        checker = context.checker
        if step.action == "set_aside":
            must_finish()
        match step.action:
            case "baseline":
                return [ev.BaselineTaken(verdicts=await baseline(checker))]
            case "check" if state.only_reviews:
                async with checker.scratch() as copy:
                    return [await check_milestones(replace(checker, workspace=copy), task, "")]
            case "check":
                return [await check_milestones(checker, task, result_so_far(state.tree, task))]
            case "audit":
                return [await audit(checker)]
            case "holdout":
                return [ev.HeldOutChecked(results=await held_out.check_held_out(checker, state.start.holdout))]
            case "confirm":
                return [await confirm(checker, task, result_so_far(state.tree, task))]
            case "divide" | "judge" if passed := state.tree.passed_by_children(task):
                verdict = Verdict(outcome="judged", evidence="Its subtasks have passed it.")
                return [ev.Checked(task=task.id, verdicts=dict.fromkeys(passed, verdict))]
            case "divide" if can_hunt(context.models[Ability.TASK_EVALUATION]):
                return await hunting.begin_round(state, task, context.workspace)
            case "divide":
                return [ev.HuntBegan(task=task.id)]
            case "gather":
                return hunting.end_round(state, task)
            case "conclude" if events := hunting.hand_on(state, task):
                return events
            case "conclude" if task.in_copy and not task.rival and not (unmet(task.outcomes) or task.hunt.objection):
                await checker.require_protection()
                return await self._copies.merge(task)
            case "conclude":
                context.workspace.sandbox.end_background(task.worker)
                return await conclude(state, task, checker)
            case "set_aside" if self._commits:
                if self._copies.has_copy(task) and await self._copies.merge(task):
                    return [ev.WorkSetAside(task=task.id)]  # It conflicts, so its copy is what keeps it.
                return await self._commits.set_aside(task)
            case "set_aside":
                return await unfinished_work.set_aside(state, task, self.services.workspace, context.settings.home)
            case "drop":
                for below in state.tree.walk(task):
                    self._copies.workspace_of(below).sandbox.end_background(below.worker)
                return skipping.drop(state, task.id)
            case "ask":
                await self.person.ask_for_blocked()
                return []
            case "execute":
                return await self._execute(step, task, context)
            case "map":
                return await for_each.spread(state.tree, task, self.services.workspace.folder)
            case "collect":
                return for_each.collect(state.tree, task)
            case "skip":
                return [ev.TaskSkipped(task=task.id)]
            case "review":
                return await review(state, self.person.ask, context.rules("person", interrupt=True))
            case "end" if state.breach and state.tree[state.breach.task].status != "failed":
                return [ev.TaskFailed(task=state.breach.task, evidence=state.breach.evidence)]
            case "end":
                return await self._end()
            case "refine" if not state.refinement and (limit := refinement_limit(state, task, step.reason)):
                stuck = step.reason == "failure" and is_stuck(state, task)
                return [ev.RefinementRefused(task=task.id, reason=step.reason, message=limit, stuck=stuck)]
        return await self._dispatch(step, task, context)

    async def _execute(self, step: Step, task: Subtask, context: RunContext) -> Events:
        """An attempt whose question nobody answers makes way for the other items."""
        try:
            return await self._dispatch(step, task, context)
        except Unanswered as unanswered:
            if (question := unanswered.question).kind != "ask" or not goes_on_without(self.state, task):
                raise
            failed = ev.TaskFailed(task=task.id, evidence=f"It stopped to ask the user: {question.text}")
            return [failed, ev.Blocked(task=task.id, question=question)]

    async def _dispatch(self, step: Step, task: Subtask, run: RunContext) -> Events:
        """The step is an agent's. The stronger model, if there is one, does work that has failed before."""
        built_in, dispatcher = AGENT_FOR_STAGE[step.action], self.services.dispatcher
        ability, executes = built_in.ability_for(task), step.action == "execute"
        route = dispatcher.route(ability)  # A resumed run may lack the plugin that it began with.
        failed = any(each.failure for each in (task, *self.state.tree.ancestors(task)))
        model = self.services.pool.stronger if executes and failed else None
        model = model or run.models[ability]
        agent, budget = profile_for(built_in, model, run, route.in_python(built_in.stage, ability))
        own = AgentContext(
            **vars(run),
            task=task,
            stage=agent.stage,
            ability=ability,
            conversation_id=step.conversation or agent.stage,
            reason=step.reason,
            model=model,
            budget=budget,
        )
        return await dispatcher.take_step(agent, own)

    def _context_for(self, task: Subtask) -> RunContext:
        context, workspace = self._context, self._copies.workspace_of(task)
        if workspace is not context.workspace:
            tools = self._copies.tools_of(workspace)
            return replace(
                context, workspace=workspace, checker=replace(context.checker, workspace=workspace), all_tools=tools
            )
        if task.attempt:
            tools = self._stale_writes.guarded(context.all_tools, task.attempt, self.state.limits.parallel > 1)
            return replace(context, all_tools=tools)
        return context

    async def _record(self, events: Events) -> None:
        await self._copies.record(events)
        if self._ticks:
            self._ticks.open_failed(events)
        await dismiss_idle(self.services.idle_agents, self.state)
        self._scratch.sweep()
        self._tick()

    def _tick(self) -> None:
        if self._ticks and not self.state.ended:
            self._ticks.catch_up()

    def clear_drafts(self, tasks: list[Subtask]) -> None:
        """A file is written as a draft beside it, which a kill leaves behind. Call this before their steps start."""
        for task, conversation in ((task, task.attempt) for task in tasks):
            call = conversation.call if conversation and conversation.call_started else None
            if call and self._ticks and task.wave is not None:  # A tick that the call made was not put back.
                self._ticks.set(task.id, False)
            if call and self.state.proof_files:  # So are the evaluators' tests, which are there for one call.
                proof_files.clear(self._copies.workspace_of(task).folder.root)
            if call and call.name in ("write_file", "edit_file", "edit_notebook"):
                self._copies.workspace_of(task).folder.clear_drafts(str(call.arguments.get("path")))
