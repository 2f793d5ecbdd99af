"""From what an evaluator claims to verdicts and findings. A claim that has a command counts as far as that agrees."""

import re
from collections.abc import Iterable, Iterator, Sequence

from branchwork.checks.kinds import EVIDENCE
from branchwork.checks.proof_files import FOLDER
from branchwork.data_structure.findings import Finding
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.verdicts import Requirement, Verdict

MOST_CONCERNS = 20

_NEVER_RAN = re.compile(
    r"\[exit code 12[67]\]|the check timed out|\bSyntaxError|syntax error near|can't open file|no tests ran"
    r"|file or directory not found|during collection|sh: \d+: cannot open|No module named|Cannot find module"
    r"|Connection refused|ECONNREFUSED|Failed to connect"
)


def disagreements(claims: Sequence[Requirement], ran: Sequence[Requirement]) -> Iterator[str]:
    """Where a command does not seem to show what it was given for. In `ran`, `met` is the command's own word."""
    for claim, now in zip(claims, ran, strict=True):
        if claim.met and not now.met:
            yield f"{claim.description}: you found this met, but its command fails.\n{now.output}"
        elif not claim.met and now.met:
            yield (
                f"{claim.description}: you found this not met, but its command passes, so it is no finding. Give one "
                f"that fails while the fault is there, or none if none can show it.\n{now.output}"
            )
        elif not claim.met and claim.run and _NEVER_RAN.search(now.output):
            yield f"{claim.description}: its command may fail for a reason other than the fault.\n{now.output}"


def lacking(ran: Sequence[Requirement], unkept: Sequence[str]) -> Iterator[str]:
    """A command that needs a file which is not kept would fail whatever its author did."""
    if unkept and any(FOLDER in (each.run or "") and not each.met for each in ran):
        yield (
            f"Your commands ran without these files as you have them, since only UTF-8 text with no secret in it is "
            f"kept: {one_line(', '.join(unkept), 500)}. Have the tests make such data in $TMPDIR."
        )


def tied_to(places: Iterable[str], texts: Iterable[str]) -> Iterator[str]:
    """Run in another checkout, a command with the workspace's full path would test the wrong files, or change them."""
    full = re.compile(rf"(?<![\w.~/-])({'|'.join(map(re.escape, places))})(?![\w.-])")
    if found := next(filter(None, map(full.search, texts)), None):
        yield f"Your commands and tests will also run in other folders, so use relative paths in place of {found[0]}."


def as_shown(claim: Requirement, ran: Requirement) -> Requirement:
    """Either the evaluator or its command is enough to fail a point."""
    return ran.model_copy(update={"met": False, "run": None}) if ran.met and not claim.met else ran


def verdict_on(points: Sequence[Requirement]) -> Verdict:
    """If any is not met, the evidence is of those alone."""
    missing = [each for each in points if not each.met]
    lines = []
    for each in missing or points:
        lines.append(f"{each.description}: {each.evidence}" if len(points) > 1 else each.evidence)
        if missing and each.run:
            lines.append(f"$ {clip(each.run, 1_000)}\n{each.output}")
    evidence = clip("\n".join(lines), 2 * EVIDENCE)
    return Verdict(outcome="failed" if missing else "judged", evidence=evidence, requirements=tuple(points))


def merged(verdicts: Sequence[Verdict]) -> Verdict:
    """Those of several slices on one milestone. It is not met until each slice has a verdict of its own."""
    whole = verdict_on([point for each in verdicts for point in each.requirements])
    silent = sorted((each for each in verdicts if not each.requirements), key=lambda each: each.outcome != "failed")
    if silent and whole.outcome == "failed":
        unheard = Requirement(description="A slice was not examined", met=False, evidence=silent[0].evidence)
        return verdict_on([*whole.requirements, unheard])
    return silent[0] if silent else whole


def finding_in(state: RunState, task: Subtask, point: Requirement, name: str) -> Finding | None:
    """What a point adds to the findings. `name` is the id of the earlier one that it says that it is about."""
    known = state.findings_of(task, "open")
    earlier = next((each for each in known if each.id == name.strip().upper()), None)
    concern = next((each for each in state.concerns_within(task) if each.id == name.strip().upper()), None)
    if concern and point.met and (point.run or not concern.run):
        return concern.model_copy(update={"status": "fixed", "evidence": point.evidence, "run": point.run})
    if point.met:
        # The evaluator has heard the author, and takes back a finding whose command went on failing.
        if not (earlier and earlier.run):
            return None
        if point.outcome == "checked":
            return earlier.model_copy(update={"status": "fixed", "run": point.run})
        evidence = f"An evaluator withdrew this, though its command still fails: {point.evidence}"
        return earlier.model_copy(update={"status": "concern", "evidence": evidence})
    same = (each for each in known if each.description == point.description or (each.run and each.run == point.run))
    alike = iter(sorted(same, key=lambda each: each.description != point.description))
    if earlier := earlier or next(alike, None):
        shown = {"run": point.run, "output": point.output} if point.run else {}
        return earlier.model_copy(update={"evidence": point.evidence, **shown})
    said = point.model_dump(include={"description", "evidence", "run", "output"})
    return Finding(id=concern.id if concern else "", task=task.id, owner=task.id, **said)


def concerns_in(state: RunState, task: Subtask, texts: Sequence[str]) -> Iterator[Finding]:
    """One that begins with an earlier one's id, or has its words, is that one. Words after `F1:` replace its own."""
    known = [each for each in state.findings.values() if each.status == "concern"]
    new = []
    for words in filter(None, (one_line(text, EVIDENCE) for text in texts)):
        same = (each for each in known if each.description == words or re.match(rf"{each.id}\b", words))
        if earlier := next(same, None):
            yield _restated(earlier, words)
        else:  # An id alone would tell the reader nothing.
            new.append(named.description if (named := state.findings.get(words.rstrip(".:"))) else words)
    for words in filter(None, [*new[:MOST_CONCERNS], one_line("; ".join(new[MOST_CONCERNS:]), EVIDENCE)]):
        yield Finding(task=task.id, owner=task.id, description=words, status="concern")


def _restated(concern: Finding, words: str) -> Finding:
    """A briefing cuts a long concern short, and to repeat it so corrects nothing."""
    was, anew = concern.description, words.removeprefix(f"{concern.id}:").strip()
    if anew == words:
        adds_nothing = words.removeprefix(concern.id).strip(" .:") in was
        return concern if adds_nothing else concern.model_copy(update={"evidence": words})
    if anew.rstrip(".") in ("", was.rstrip(".")) or (anew.endswith("…") and was.startswith(anew[:-1])):
        return concern
    evidence = clip(f"Before: {was}\n{concern.evidence}".strip(), 2 * EVIDENCE)
    return concern.model_copy(update={"description": anew, "evidence": evidence})
