"""Lazy exports, so that a command pays only for the imports that it uses."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy_exports(package: str, modules: dict[str, list[str]]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's ``__getattr__`` and ``__dir__``, from the names that each of its modules provides.

    A module is exported itself if it has no names, or its own among them.
    """
    home = {name: module for module, names in modules.items() for name in names or [module]}

    def get(name: str) -> Any:
        if name not in home:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{home[name]}")
        return module if name == home[name] and not hasattr(module, name) else getattr(module, name)

    return get, lambda: sorted(home)
