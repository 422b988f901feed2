"""Shows a Pillow image that a cell saves to a file, as E2B's interpreter does."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from IPython.display import display


def patch(module: ModuleType) -> None:
    plain_save = module.Image.save

    @functools.wraps(plain_save)
    def save(self: object, fp: object, *args: object, **kwargs: object) -> None:
        plain_save(self, fp, *args, **kwargs)
        # Libraries save images too, such as Matplotlib one that is shown already.
        if isinstance(fp, str | os.PathLike) and sys._getframe(1).f_globals is cell_globals():
            display(self)

    module.Image.save = save


def cell_globals() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


class PillowFinder:
    """Patches Pillow when it is loaded, which most contexts never do."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "PIL.Image" else None
        if spec and spec.loader:
            loader: Any = spec.loader
            load = loader.exec_module

            def load_and_patch(module: ModuleType) -> None:
                load(module)
                patch(module)

            loader.exec_module = load_and_patch
        return spec


def show_them() -> None:
    sys.meta_path.insert(0, PillowFinder())
