"""The command's exit codes. Scripts rely on them."""

DONE = 0
FAILED = 1
BAD_INPUT = 2
PAUSED = 3
UNVERIFIED = 4
INTERRUPTED = 130

OF_STATUS = {"done": DONE, "unverified": UNVERIFIED, "failed": FAILED, "paused": PAUSED, "interrupted": INTERRUPTED}
