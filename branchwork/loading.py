"""Importing the large modules that only some uses need."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def load(name: str) -> ModuleType:
    """An import makes thousands of classes that last, and the collector would go over them again and again.

    A program that steers the collector itself is left to do so.
    """
    if name in sys.modules or not gc.isenabled() or gc.get_freeze_count():
        return import_module(name)
    gc.disable()
    try:
        return import_module(name)
    finally:
        # Together these move all objects to the oldest generation, without a look at any.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
