"""The agents of a small model, and what counts as one."""

from branchwork.config.settings import Settings
from branchwork.models.base import Model

_SMALL_WINDOW = 8_192


def is_small(model: Model, settings: Settings) -> bool:
    """Whether it was found to have no native tool calls, unless the user says what it is."""
    if model.mode(True) != "text" or settings.profile != "auto":
        return model.mode(True) == "text" and settings.profile == "small"
    # Text mode that was asked for shows nothing of the model, so its window decides.
    return model.lacks_tools or model.context_window <= _SMALL_WINDOW
