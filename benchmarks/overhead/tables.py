"""The results as Markdown. `results[steps][arm]` holds an arm's figures."""

import os
import platform
import re
import statistics
from pathlib import Path

from benchmarks.overhead.lineup import FLOOR, OURS, SUBAGENTS
from benchmarks.overhead.measure import REPEATS
from benchmarks.overhead.venvs import versions

USUAL, LONG = 200, 2_000


def report(results, commands, cutoff):
    starts = _starts(results)
    sections = {f"{steps:,} steps": _costs(figures) for steps, figures in results.items()}
    sections["CPU to the first request"] = _start_up(starts)
    if commands:
        sections[f"Commands, median of {REPEATS}"] = _commands(commands)
    sections["Targets"] = _targets(results, starts, commands)
    sections["Set-up"] = _set_up(next(iter(results.values())), cutoff)
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in sections.items())


def _costs(figures):
    rows, ours = [], _finished(figures).get(OURS)
    for arm, got in figures.items():
        if got.failure:
            rows.append([arm.name, arm.stores, f"failed: {got.failure.replace('|', '/')}", "", "", "", ""])
            continue
        cells = [
            f"{'over ' * got.cut_off}{getattr(got, field):,.{digits}f}"
            + (f" ({getattr(got, field) / getattr(ours, field):.2f}×)" if ours and not got.cut_off else "")
            for field, digits in (("megabytes", 2), ("ms_a_step", 1), ("peak_mib", 0))
        ]
        if got.cut_off:
            cells[1] = f"{got.ms_a_step:,.1f} so far"
        stores = f"{arm.stores}, {got.stored_megabytes:.1f} MB" if got.stored_megabytes else arm.stores
        rows.append([arm.name, stores, f"{'cut off at ' * got.cut_off}{got.steps:,}", f"{got.requests:,}", *cells])
    return _table(["arm", "stores", "steps", "requests", "MB sent", "CPU ms a step", "peak MiB"], rows)


def _starts(results):
    """Start-up does not depend on the number of steps, so each size gives one more sample of it."""
    samples = {}
    for figures in results.values():
        for arm, got in figures.items():
            if not got.failure:
                samples.setdefault(arm, []).append(got.start_seconds)
    return samples


def _start_up(starts):
    rows = []
    for arm, samples in starts.items():
        median = statistics.median(samples)
        ratio = f" ({median / statistics.median(starts[OURS]):.2f}×)" if OURS in starts else ""
        rows.append([arm.name, f"{median:.2f}{ratio}", ", ".join(f"{sample:.2f}" for sample in samples)])
    return _table(["arm", "median seconds", "at each size"], rows)


def _commands(commands):
    rows = [[f"`{name}`", f"{took:.2f}", "yes" if imports else "no"] for name, (took, imports) in commands.items()]
    return _table(["command", "seconds", "imports an SDK"], rows)


def _targets(results, starts, commands):
    """A target is left out if this run lacks an arm or a size that it needs."""
    rows = []

    def compare(what, ours, others, most):
        if ours is not None and others:
            name, best = min(others.items(), key=lambda item: item[1])
            ratio = ours / best
            met = ratio < 1 if most == 1 else ratio <= most
            target = "under 1" if most == 1 else f"at most {most:g}"
            rows.append([what, name, f"{ratio:.3f}", target, "met" if met else "**missed**"])

    def against(what, values, wanted, most):
        compare(what, values.get(OURS), {arm.name: value for arm, value in values.items() if wanted(arm)}, most)

    usual, long = _finished(results.get(USUAL, {})), _finished(results.get(LONG, {}))
    sent, cpu, peak = (
        {arm: getattr(got, field) for arm, got in usual.items()} for field in ("megabytes", "ms_a_step", "peak_mib")
    )
    start = {arm: statistics.median(samples) for arm, samples in starts.items()}
    against("bytes sent, against the best flat peer", sent, lambda arm: arm.is_peer and arm.shape == "flat", 1 / 8)
    against("bytes sent, against subagents", sent, lambda arm: arm == SUBAGENTS, 1)
    against("CPU a step, against the best peer", cpu, lambda arm: arm.is_peer, 1)
    against("CPU to the first request, against the best peer", start, lambda arm: arm.is_peer, 1)
    against("CPU to the first request, against the floor", start, lambda arm: arm == FLOOR, 1.3)
    against("peak memory, against the best peer", peak, lambda arm: arm.is_peer, 1)
    if OURS in long and OURS in usual:
        compare(f"peak memory at {LONG:,} steps", long[OURS].peak_mib, {f"itself at {USUAL}": peak[OURS]}, 1.2)
    for name, (took, imports) in commands.items():
        if name != "import openai":
            compare(f"time of `{name}`", took, {"`import openai`": commands["import openai"][0]}, 0.5)
            rows.append([f"`{name}` imports an SDK", "", "", "never", "**missed**" if imports else "met"])
    note = f"Bytes, CPU a step and memory are at {USUAL} steps, among the arms that finished them."
    if OURS not in usual:
        note = f"The targets for bytes, CPU a step and memory need `{OURS.name}` to finish {USUAL} steps."
    return f"{_table([f'`{OURS.name}`', 'compared with', 'ratio', 'target', 'result'], rows)}\n\n{note}"


def _set_up(arms, cutoff):
    packages = dict.fromkeys(version for arm in arms for version in versions(arm.venv))
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"- A step is one tool call that returns 1 KB. An arm is cut off after {cutoff:g} s on the clock.\n"
        f"- A ratio in brackets is to `{OURS.name}` in the same table.\n"
        f"- {len(os.sched_getaffinity(0))} cores of {named[1] if named else platform.machine()}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}.\n"
        f"- {', '.join(packages)}."
    )


def _finished(figures):
    return {arm: got for arm, got in figures.items() if not (got.cut_off or got.failure)}


def _table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
