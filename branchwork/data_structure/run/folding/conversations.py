"""How an agent's conversation changes a run's state."""

from branchwork.data_structure.conversation import CallResult, Conversation, Summary, Turn
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.effects import spend
from branchwork.data_structure.run.state import Refinement, RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.verdicts import Verification

_ACTIONS = {
    "plan": "planning",
    "execute": "thinking",
    "judge": "judging",
    "choose": "choosing an attempt",
    "answer": "writing the answer",
    "reflect": "reflecting",
    "refine": "refining the plan",
}


def apply_conversation(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.Replied(reply=reply):
            message = reply.message.model_copy(update={"calls": ()}) if reply.problem else reply.message
            state.conversation(event, event.stage).turns.append(Turn(message, reply.mode, reply.problem))
            spend(state, event.task, event.ability, reply.usage)
        case ev.CallStarted():
            state.conversation(event, event.stage).call_started = True
            state.actions[task.id] = event.summary
        case ev.CallFinished():
            conversation = state.conversation(event, event.stage)
            shown = clip(event.output, event.shown, f"; recall id r{event.seq} reads them")
            fingerprint = hash((event.output, event.pictures))
            conversation.add_result(CallResult(event.seq, shown, event.ok, fingerprint, event.pictures))
            conversation.found_tools += event.found_tools
            state.sources.update(dict.fromkeys(event.sources))
            state.actions[task.id] = _ACTIONS[event.stage]
        case ev.WorkStarted():
            state.conversation(event, "execute").call_started = True
            state.actions[task.id] = f"{event.agent} is at work"
        case ev.Progressed():
            if task.attempt and task.attempt.call_started:  # Otherwise a planner or the evaluator speaks.
                task.attempt.add_report(event.text, event.detail)
            state.actions[task.id] = one_line(event.text, 120)
        case ev.WorkPaused():
            task.close_conversations()
            task.failure = event.text
        case ev.Began():
            _begin(state, task, event)
        case ev.FeedbackGiven():
            state.conversation(event, event.stage).add_feedback(event.text, event.failed)
        case ev.StepsSummarised():
            state.conversation(event, event.stage).summary = Summary(event.count, event.text)
        case ev.PromptTuned():
            state.conversation(event, event.stage).tuned_prompt = event.prompt
        case ev.Declined(final=False):
            state.conversation(event, event.stage).told_less = True
        case ev.Spent():
            spend(state, event.task, event.ability, event.usage)
        case _:
            return False
    return True


def _begin(state: RunState, task: Subtask, event: ev.Began) -> None:
    conversation = Conversation(
        event.conversation or event.stage, event.stage, task.id, event.ability, event.briefing, event.seq
    )
    state.actions[task.id] = _ACTIONS[event.stage]
    if event.stage in ("execute", "refine"):
        state.answer = None
    if event.reason:
        state.refinement = refinement = Refinement(conversation, event.reason)
        if event.reason == "failure":
            refinement.cause = task.failure
            task.repairs += 1
            state.repairs += 1
            state.stalls.repairing(state.tree, task)
        elif event.reason == "replan":
            state.replan_after.remove(task.id)
        else:
            refinement.messages = range(state.steering_heard, len(state.steering))
            refinement.cause = "\n".join(state.steering[state.steering_heard :])
            state.steering_heard = len(state.steering)
            if task.status == "split":
                task.reopen("split")  # An answer that was written before the message is written again.
        return
    if event.stage in ("plan", "execute"):
        task.conversations = {}
        task.status, task.verdicts = "doing", {}
        task.attempts += event.stage == "execute"
        if event.stage == "execute":
            state.unverified.setdefault(task.id, event.seq)
        state.verification = Verification()
    task.conversations = {**task.conversations, conversation.id: conversation}
    state.tree.start(state.tree[task.id])
    if event.stage != "reflect":
        for level in (task, *state.tree.ancestors(task)):
            state.at_work.setdefault(level.id, state.seconds)
