"""The parent's side of the server process: starting it, hearing from it, and ending it."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from branchwork.data_structure.text import one_line, printable
from branchwork.errors import ProviderError
from branchwork.threads import in_background

START_SECONDS = 600
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


class ServerProcess:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._log: deque[str] = deque(maxlen=4)
        self._load_error = ""  # llama.cpp gives the cause first, and then a line for each caller
        self._process = subprocess.Popen(
            # -P: nothing is imported from the script's folder or the current one, which may be the workspace.
            [sys.executable, "-P", str(Path(__file__).with_name("child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if not _SECRET_NAME.search(name)},
            # Out of the terminal's process group, so that Ctrl-C reaches only the driver.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        process = self._process
        self._stdin, self._stdout, self._stderr = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        # A thread, because a busy event loop must not let the log's pipe fill and stall the server.
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        with suppress(OSError):  # it has died already, which `ready` reports
            self._stdin.write(json.dumps(settings).encode() + b"\n")
            self._stdin.flush()

    async def ready(self) -> dict[str, Any]:
        """Wait for the model to load, and give what the server says of itself."""
        try:
            async with asyncio.timeout(START_SECONDS):
                if not (greeting := await in_background(self._stdout.readline)):
                    raise await self.failure("could not start")
        except TimeoutError:
            raise ProviderError(f"The embedded model did not load in {START_SECONDS} s. Try a smaller one.") from None
        return dict(json.loads(greeting))

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    async def failure(self, what: str) -> ProviderError:
        """Wait for the process to end by itself, and give the error that explains it."""
        while not self.ended or self._log_reader.is_alive():
            await asyncio.sleep(0.1)
        code = self._process.returncode
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        advice = "Check the model file and free memory, or choose another with --model."
        cause = [self._load_error] if self._load_error and self._load_error not in self._log else []
        tail = " | ".join([*cause, *self._log])
        return ProviderError(f"The embedded model {what} ({how}). {advice} Its log ends: {tail}")

    def end(self) -> None:
        """Kill it outright: it holds nothing worth saving."""
        self._process.kill()
        self._process.wait()
        self._stdout.close()
        with suppress(OSError):
            self._stdin.close()

    def _read_log(self) -> None:
        with self._stderr:
            for raw in self._stderr:
                # A Python traceback's indented lines would push llama.cpp's own reason out of the tail.
                if raw.strip() and not raw.startswith((b" ", b"Traceback")):
                    line = one_line(printable(raw.decode(errors="replace")), 200)
                    self._log.append(line)
                    if not self._load_error and "error loading model" in line:
                        self._load_error = line
