"""Building scripts for the scripted model: one function for each kind of request."""

import re

from branchwork.testing import call


def subtask(name, *milestones, **more):
    return {"name": name, "goal": f"Do {name}", "milestones": list(milestones), **more}


def file(path, contains=None):
    return {"description": f"{path} is written", "file": path, "contains": contains}


def split(*subtasks, **more):
    return call("SUBTASK_SPLIT", subtasks=list(subtasks), **more)


def submit(result="finished", success=True, **more):
    return call("SUBTASK_SUBMIT", success=success, result=result, **more)


def write(path, content="content", **more):
    return call("write_file", path=path, content=content, **more)


def verdicts(seen, met=True):
    count = int(re.search(r"Milestones to judge \((\d+)\)", seen.text)[1])
    return call("MILESTONE_VERDICT", verdicts=[{"met": met, "evidence": "as the script says"}] * count)


STAGES = {
    "plan_generation": "plan",
    "plan_refinement": "refine",
    "reflection": "reflect",
    "summarization": "answer",
    "prompt_tuning": "tune",
}


def stage(seen):
    if "ATTEMPT_CHOICE" in seen.functions:
        return "choose"
    return "judge" if "MILESTONE_VERDICT" in seen.functions else STAGES.get(seen.ability, "execute")


def task_name(seen):
    return seen.task_name


def turn(seen):
    """How many replies this conversation has had."""
    return sum(message["role"] == "assistant" for message in seen.messages)


def steps(*replies):
    """Gives these replies in turn within each conversation, and then the last one again."""
    return lambda seen: replies[min(turn(seen), len(replies) - 1)]


def by_task(**scripts):
    """An executor's script for each subtask name."""
    return lambda seen: _reply(scripts[task_name(seen)], seen)


def script(**stages):
    """Each stage is a reply, or a function of the request. It keeps no state, so it also serves a resumed run."""
    defaults = {
        "execute": submit(),
        "judge": verdicts,
        "refine": call("REFINE_SUBMIT"),
        "reflect": "The lesson.",
        "answer": "The answer.",
    }
    return lambda seen: _reply((defaults | stages)[stage(seen)], seen)


def _reply(scripted, seen):
    return scripted(seen) if callable(scripted) else scripted
