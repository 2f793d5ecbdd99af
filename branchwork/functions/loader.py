"""Loading function schemas from YAML."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from branchwork.config.document import read_document
from branchwork.config.overrides import override_files
from branchwork.data_structure.messages import Function
from branchwork.errors import UsageError
from branchwork.functions.arguments import ARGUMENTS

_FOLDER = Path(__file__).parent
_PARTS = ("_milestones", "_subtasks")


def load_functions(overrides: Path | None = None) -> dict[str, Function]:
    """The schemas by name. A file in `overrides` replaces the built-in one of the same name."""
    functions = {name: Function.model_validate(_built_in(name)) for name in ARGUMENTS}
    for file_name, path in override_files(overrides, [f"{name}.yaml" for name in ARGUMENTS], "--functions").items():
        name = file_name.removesuffix(".yaml")
        function = read_function(path)
        offered, required = function.parameters["properties"], function.parameters.get("required", [])
        needed = [key for key, field in ARGUMENTS[name].model_fields.items() if field.is_required()]
        if function.name != name:
            raise UsageError(f"{path}: its name must stay {name}")
        if lost := [key for key in needed if key not in offered]:
            raise UsageError(f"{path}: parameters.properties must keep {', '.join(lost)}")
        # A reply without these is refused, so the model has to be told.
        required = list(dict.fromkeys([*required, *needed]))
        parameters = function.parameters | ({"required": required} if required else {})
        functions[name] = function.model_copy(update={"parameters": parameters})
    return functions


def read_function(path: Path) -> Function:
    function = read_document(path, Function)
    parameters = _with_includes(function.parameters, str(path))
    offered, required = parameters.get("properties"), parameters.pop("required", None) or []
    if not isinstance(offered, dict) or not all(isinstance(each, dict) for each in offered.values()):
        raise UsageError(f"{path}: parameters.properties must give a schema for each name, such as {{type: string}}")
    if not isinstance(required, list) or not all(isinstance(key, str) and key in offered for key in required):
        raise UsageError(f"{path}: parameters.required must be a list of names from parameters.properties")
    parameters |= {"type": "object"} | ({"required": required} if required else {})
    return function.model_copy(update={"parameters": parameters})


@cache
def _built_in(name: str) -> Any:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return _with_includes(yaml.load((_FOLDER / f"{name}.yaml").read_bytes(), loader), name)


def _with_includes(value: Any, where: str) -> Any:
    if isinstance(value, list):
        return [_with_includes(item, where) for item in value]
    if not isinstance(value, dict):
        return value
    if "$include" not in value:
        return {key: _with_includes(item, where) for key, item in value.items()}
    if value["$include"] not in _PARTS:
        raise UsageError(f"{where}: $include takes {' or '.join(_PARTS)}")
    return _built_in(value["$include"]) | {key: item for key, item in value.items() if key != "$include"}
