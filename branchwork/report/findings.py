"""A run's findings in words, and as Markdown for a pull request."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

from branchwork.checks.proof_files import needed_by
from branchwork.data_structure.findings import Examination
from branchwork.data_structure.result import FindingResult, Result
from branchwork.data_structure.text import clip, visible
from branchwork.report.markdown import MOST_CHARACTERS, fenced, inline

_MOST_FILE = 8_000
_FILES, _FILES_END = "<details><summary>The files that these commands use</summary>", "</details>"
_NO_ROOM = "There is no room for the rest: see `branchwork show`, and `branchwork verify --export` for the files."


def tally(result: Result) -> str:
    counts = Counter(each.status for each in result.findings)
    parts = [f"{counts['open']} open"] * bool(counts["open"]) + [f"{counts['fixed']} fixed"] * bool(counts["fixed"])
    parts += [f"{counts['concern']} concern{'s' * (counts['concern'] > 1)}"] * bool(counts["concern"])
    return ", ".join(parts) or "none"


def by_weight(findings: Iterable[FindingResult]) -> list[FindingResult]:
    return sorted(findings, key=lambda each: ("open", "concern", "fixed").index(each.status))


def not_examined(result: Result) -> list[str]:
    """What a review could not see, and what evaluators say that they left out, unless a later round had all of it."""
    sharing = Counter((each.task, each.round) for each in result.examined)

    def was_taken_up(one: Examination) -> bool:
        later = [each for each in result.examined if each.task == one.task and each.round > one.round]
        alone = sharing[one.task, one.round] == 1
        return any(alone or set(one.parts) <= set(each.parts) for each in later)

    said = (each.not_examined.strip() for each in result.examined if each.not_examined and not was_taken_up(each))
    return list(dict.fromkeys(filter(None, [result.unreviewed, *said])))


def findings_markdown(result: Result) -> str:
    """It fits in a comment on a pull request."""
    explained = result.status == "failed" and any(each.status == "open" for each in result.findings)
    why = inline(clip(result.message, 4_000))
    ended = "" if explained or result.status == "done" else f"It ended {result.status}: {why}"
    parts = list(filter(None, [f"## Findings: {tally(result)}", ended, *sections(result)]))
    kept = parts[: bisect(list(accumulate(len(each) + 2 for each in parts)), MOST_CHARACTERS)]
    if kept != parts:
        kept += [_FILES_END, _NO_ROOM] if _FILES in kept else [_NO_ROOM]
    return "\n\n".join(kept)


def sections(result: Result) -> Iterator[str]:
    faults = [each for each in result.findings if each.status == "open"]
    for finding in faults:
        yield from _fault(finding)
    for title, lines in (
        ("Concerns", _brief(result, "concern")),
        ("Fixed", _brief(result, "fixed")),
        ("Not examined", [f"Left out: {inline(each)}" for each in not_examined(result)]),
    ):
        if lines:
            yield f"### {title}"
            yield "\n".join(f"- {each}" for each in lines)
    if files := needed_by((each.run or "" for each in faults), result.proof_files):
        yield _FILES
        for path, text in files.items():
            yield from (
                f"File {inline(path)}",
                fenced(clip(text, _MOST_FILE, "; `branchwork verify --export` has them")),
            )
        yield _FILES_END


def _brief(result: Result, status: str) -> list[str]:
    return [f"{each.id}: {inline(each.description)}" for each in result.findings if each.status == status]


def _fault(finding: FindingResult) -> Iterator[str]:
    yield f"### {finding.id}: {inline(finding.description)}"
    if finding.evidence not in ("", finding.description):
        yield f"Evidence: {inline(finding.evidence)}"
    if finding.run:
        yield fenced(f"$ {visible(finding.run)}\n{finding.output}".strip())
