"""Running one arm or command in a process of its own, and reading its CPU and memory from outside."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.overhead.endpoint import ANSWER, Script, serving
from benchmarks.overhead.venvs import program

COMMANDS = {
    "import openai": ("python", "-c", "import openai"),
    "branchwork --help": ("branchwork", "--help"),
    "branchwork runs": ("branchwork", "runs"),
}
REPEATS = 5

_ARMS = Path(__file__).with_name("arms")
_QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@dataclass(frozen=True)
class Figures:
    """If the arm was cut off, they are for the steps that it did. If it failed, they mean nothing."""

    steps: int = 0
    requests: int = 0
    megabytes: float = 0
    ms_a_step: float = 0
    start_seconds: float = 0
    peak_mib: float = 0
    stored_megabytes: float = 0
    cut_off: bool = False
    failure: str | None = None


def run_arm(arm, steps, cutoff):
    script, samples = Script(steps, arm.shape), []

    def sample():
        with suppress(OSError, TypeError):  # It has just been cut off.
            samples.append((_cpu_seconds(process.pid), _peak_mib(process.pid)))

    with tempfile.TemporaryDirectory() as folder, serving(script, sample) as url, tempfile.TemporaryFile("w+") as log:
        command = [program(arm.venv), _ARMS / arm.script, url, str(steps)]
        process = subprocess.Popen(command, cwd=folder, env=_environment(folder), stdout=log, stderr=log)
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(cutoff)
            cut_off = process.returncode is None
        finally:
            process.kill()
            process.wait()
        stored = sum(file.stat().st_size for file in Path(folder).rglob("*.sqlite3*")) / 1e6
        log.seek(0)
        said = log.read().strip()

    if script.fault:
        return Figures(failure=script.fault)
    if cut_off and not script.read:
        return Figures(failure="it was cut off before its first step")
    if not cut_off and (process.returncode or script.read < steps or ANSWER not in said):
        last_line = said.rpartition("\n")[2][:200]
        return Figures(failure=f"exit {process.returncode} after {script.read} steps: {last_line}")
    if arm.stores != "nothing" and not stored:
        return Figures(failure="it stored nothing")
    (first, _), (last, peak) = samples[0], samples[-1]
    ms_a_step = 1e3 * (last - first) / script.read
    return Figures(script.read, script.requests, script.bytes / 1e6, ms_a_step, first, peak, stored, cut_off)


def time_commands():
    """For each command, the median of its seconds on the clock, and whether it imports a model's SDK."""
    seconds, imports = {name: [] for name in COMMANDS}, {}
    with tempfile.TemporaryDirectory() as folder:

        def run(name, *arguments, **variables):
            command, environment = [program("branchwork", name), *arguments], _environment(folder) | variables
            return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)

        # So that `runs` has a journal to open and a run to list.
        with serving(Script(20, "split"), lambda: None) as url:
            run("python", _ARMS / "with_branchwork.py", url, "20")
        for name, command in COMMANDS.items():
            loaded = run(*command, PYTHONPROFILEIMPORTTIME="1").stderr
            imports[name] = bool(re.search(r"\| +(?:openai|anthropic)\b", loaded))
        for _ in range(REPEATS):
            for name, command in COMMANDS.items():
                started = time.perf_counter()
                run(*command)
                seconds[name].append(time.perf_counter() - started)
    return {name: (statistics.median(seconds[name]), imports[name]) for name in COMMANDS}


def _environment(folder):
    """Nothing of the user's: no key, proxy, tracing or settings file."""
    own = {"HOME": folder, "BRANCHWORK_HOME": f"{folder}/journal", "LANG": "C.UTF-8"}
    return {"PATH": os.environ.get("PATH", os.defpath)} | own | _QUIET


def _cpu_seconds(pid):
    """User and system time of all its threads, and of the children that it has waited for."""
    own = time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid(3) gives. /proc counts only in steps of 10 ms.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return own + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def _peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
