"""How events change what is known of a run's branch, and whose work in the worktree is not yet committed."""

from branchwork.data_structure.branch import Commit, SetAside
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.effects import add_to_failure
from branchwork.data_structure.run.state import RunState


def apply_branch(state: RunState, event: ev.Event) -> None:
    """This holds for a run that has ended, too."""
    branch, task = state.branch, state.tree.tasks.get(event.task) or state.tree.root
    match event:
        case ev.Began(stage="execute") if not task.in_copy and not event.rival:
            branch.holder = task.id
        case ev.Merged():
            branch.holder, branch.disturbed = task.id, False
        case ev.TaskDone() if branch.holder == task.id:
            branch.holder = None
        case ev.Committed():
            branch.tip, branch.undo_due = event.commit, None if event.undoes else branch.undo_due
            branch.commits.append(Commit(id=event.commit, subject=event.subject, task=task.id, undoes=event.undoes))
            if not event.undoes:
                branch.by_task[task.id] = event.commit
        case ev.UndoEnded():
            branch.undo_due = task.id
            latest = {each.task: each.id for each in branch.commits if not each.undoes}
            branch.by_task = {each: commit for each, commit in latest.items() if each not in event.undone}
        case ev.BranchMoved():
            branch.tip, branch.disturbed = event.commit, True
            now = event.renamed.get
            branch.commits = [each.model_copy(update={"id": now(each.id, each.id)}) for each in branch.commits]
            branch.by_task = {each: now(commit, commit) for each, commit in branch.by_task.items()}
        case ev.RunResumed():
            branch.disturbed, branch.undo_due = True, None
        case ev.Submitted() if branch.holder == task.id:
            branch.disturbed = False
        case ev.WorkSetAside():
            branch.holder = None if branch.holder == task.id else branch.holder
            branch.set_aside += [SetAside(task=task.id, ref=event.ref)] if event.ref else []
            add_to_failure(task, event.note)
            task.in_copy = task.merged = False
