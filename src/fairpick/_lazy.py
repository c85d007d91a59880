"""Lazy exports, so that a command pays only for the imports that it uses."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any


def lazy_exports(
    package: str, modules: dict[str, list[str]] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's ``__getattr__`` and ``__dir__``, from the names that each of its ``modules`` provides.

    By default those are the names that its ``__init__`` imports under ``if TYPE_CHECKING``, so they are listed once.
    """
    home = {name: f"{package}.{module}" for module, names in (modules or {}).items() for name in names}
    if not home:
        [block] = (node for node in ast.parse(inspect.getsource(sys.modules[package])).body if isinstance(node, ast.If))
        imports = (line for line in block.body if isinstance(line, ast.ImportFrom))
        home = {alias.name: str(line.module) for line in imports for alias in line.names}

    def get(name: str) -> Any:
        if name not in home:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if home[name] == package:
            return importlib.import_module(f"{package}.{name}")
        return getattr(importlib.import_module(home[name]), name)

    return get, lambda: sorted(home)
