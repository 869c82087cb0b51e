"""The source files that belong to a plug-in: its own, and those beside it that it imports."""

import ast
import hashlib
import site
from contextlib import suppress
from pathlib import Path
from types import ModuleType


def source_files(path: Path, folder: Path) -> list[Path]:
    """Every import statement counts, even one inside a function, and so on through the helpers."""
    found = [path]
    if str(folder) in [*site.getsitepackages(), site.getusersitepackages()]:
        return found
    for file in found:
        for name in _imported(file, folder) - {"nnsim"}:
            files = [folder / f"{name}.py", *(folder / name).rglob("*.py")]
            found += [new for new in files if new.is_file() and new not in found]
    return sorted(found)


def _imported(file: Path, folder: Path) -> set[str]:
    """The top-level names of the modules that it imports."""
    names = []
    with suppress(SyntaxError, ValueError):  # Python reports it, if the file is ever imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names.append(file.relative_to(folder).parts[0] if node.level else node.module or "")
    return {name.partition(".")[0] for name in names}


def source_digest(path: Path, folder: Path) -> str:
    """The same for a copy of the folder, such as `submit` makes."""
    own = path.read_bytes()
    helpers = [
        (file.relative_to(folder).as_posix(), file.read_bytes())
        for file in source_files(path, folder)
        if file != path
    ]
    return hashlib.sha256(repr([own, helpers]).encode()).hexdigest()


def beside(module: ModuleType, folder: Path) -> bool:
    """Whether the module was imported from this folder, and not from an installed package."""
    attributes = getattr(module, "__dict__", {})  # a lazy module may act on any other access
    file = Path(attributes.get("__file__") or "/").absolute()
    top = attributes.get("__name__", "nnsim").partition(".")[0]
    return top != "nnsim" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))
