"""The errors that reach a user. Each message says what happened and what to do next, in one line."""


class BranchworkError(Exception):
    """Base of every error that Branchwork raises on purpose.

    `code` tells a program what kind it is. Where one is given here, the message ends in "; " and advice for the command
    line, so that another front end can put its own in that place.
    """

    code = "error"

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        self.code = code or self.code


class UsageError(BranchworkError):
    """Bad usage or input: a flag, a file, a setting, a plugin. The command exits with 2."""

    code = "usage"


class BranchError(UsageError):
    """git cannot do what a run's branch needs. A run that is at work pauses."""


class JournalError(BranchworkError):
    """The journal cannot be read or written. Events that were already stored are unharmed."""


class CopyError(BranchworkError):
    """The workspace cannot be copied. The run pauses, since what is to run in a copy must never run in its place."""


class ProviderError(BranchworkError):
    """The model endpoint is unusable for now. The run pauses, and no subtask fails for it."""


class Refused(ProviderError):
    """The endpoint works, but will not answer this request."""


class Declined(Refused):
    """The fault is in this conversation, so other subtasks can go on."""


class ToolError(Exception):
    """A tool could not do what was asked. The message goes to the model, so it should say what to try instead."""


def missing_extra(extra: str, purpose: str) -> UsageError:
    """The error for a feature whose optional packages are not installed."""
    return UsageError(f"{purpose} needs the '{extra}' extra: in Branchwork's folder, run pip install '.[{extra}]'")
