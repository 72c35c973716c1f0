"""Finding and calling the user's own code, which a recipe names as `module:name`."""

import ast
import hashlib
import importlib
import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from baselines.errors import InputError
from baselines.options import not_own_code
from data_gen.io import own_modules
from data_gen.io.storage import checksum


def is_import_path(text: str) -> bool:
    return ":" in text


def _import_path(value: Any) -> str:
    if not (isinstance(value, str) and is_import_path(value)):
        raise not_own_code()
    return value


# The type of a setting that names the user's code.
ImportPath = Annotated[str, PlainValidator(_import_path)]


def resolve(path: str) -> Callable[..., Any]:
    visit = own_modules.current()
    if path in visit.found:
        return visit.found[path]
    file, _, name = path.rpartition(":")
    module = file.removesuffix(".py").replace("/", ".")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise InputError(f"{path} is not an import path, such as my_file:my_function")
    with blaming(path):
        try:
            found = getattr(importlib.import_module(module), name, None)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f"cannot import {path}: there is no {module.replace('.', '/')}.py beside the "
                "recipe, in the current folder or on Python's path"
            ) from None
    if not callable(found):
        raise InputError(f"cannot import {path}: {module} has no function or class {name}")
    visit.note(module)
    visit.found[path] = found
    return found


def require_methods(thing: object, path: str, *methods: str) -> None:
    for method in methods:
        if not callable(getattr(thing, method, None)):
            raise InputError(f"{path} has no method {method}")


def file_fingerprint(path: str) -> str:
    """Changes with the code's file, if it has one. What else it reads is not known."""
    file = Path(getattr(inspect.getmodule(resolve(path)), "__file__", None) or "")
    return checksum(file)[:16] if file.is_file() else ""


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Run the user's code, and report a fault in it by its file and line."""
    try:
        with own_modules.running():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        stem = Path(path.rpartition(":")[0].removesuffix(".py").replace(".", "/")).name
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if Path(frame.filename).stem == stem]
        where = f" at {stem}.py, line {theirs[-1].lineno}" if theirs else ""
        raise InputError(f"{path} raised {type(error).__name__}{where}: {error}") from error


@contextmanager
def prefixed(source: str) -> Iterator[None]:
    """Around checks of what the user's code gave, so that a refusal says where it came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def require_repeatable(is_same: bool, path: str) -> None:
    if not is_same:
        raise InputError(
            f"{path} must draw only from the generator that it is given, "
            "or the agents would not meet the same tasks"
        )


class Quoted(str):
    """Text that a recipe put in quotes, so that it stays text whatever it spells."""


def typed(value: Any) -> Any:
    """Turn a recipe's text into the number or truth value that it spells, if any."""
    if isinstance(value, Mapping):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [typed(item) for item in value]
    if not isinstance(value, str) or isinstance(value, Quoted):
        return value
    try:
        literal = ast.literal_eval(value.title())
    except (ValueError, SyntaxError):
        return value
    return literal if isinstance(literal, int | float) else value


def fingerprint(*arrays: np.ndarray) -> str:
    """Identify some values, whatever a machine's last digits are."""
    content = b"".join(array.astype(np.float32).tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:16]
