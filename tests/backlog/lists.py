"""Running a task list in which each item is a word, and is done by writing the file of that name."""

import branchwork
from branchwork.testing import ScriptedModel
from tests.branches.support import writes
from tests.scripts import script

ABC = "# Letters\n\n- [ ] a\n- [ ] b\n- [ ] c\n"


def model(stages=None, **scripts):
    def execute(seen):
        name = seen.task_name.split()[0]
        return scripts.get(name, writes(name))(seen)

    return ScriptedModel(script(execute=execute, **stages or {}))


def work(folder, scripted=None, file="tasks.md", **keywords):
    return branchwork.run(plan=folder / file, model=scripted or model(), workspace=folder, **keywords)


def ticked(text, *names):
    for name in names:
        text = text.replace(f"[ ] {name}", f"[x] {name}")
    return text
