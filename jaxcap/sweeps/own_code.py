"""A digest of the code that a config names as `module:Name`, with no path in it."""

import ast
import importlib.machinery
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxcap.base.cache import fingerprint
from jaxcap.config import Config, flatten
from jaxcap.config.trust import outside_code

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_IMPORTERS = ("import_module", "__import__")


def is_own(model: str) -> bool:
    module, is_address, _ = model.partition(":")
    return bool(is_address) and module.partition(".")[0] != "jaxcap"


def digest_own_code(config: Config) -> str:
    """Covers a user's model, backbone, loss terms and reward. Empty if the config names none."""
    return "".join(digest_code(address) for _, address in outside_code(flatten(config)))


def digest_code(address: str) -> str:
    """Covers the named module and all that it imports, but for jaxcap and other libraries."""
    first = address.partition(":")[0]
    package, waiting = first.partition(".")[0], [first]
    modules: dict[str, Any] = {}
    seen = {"", "jaxcap"}
    while waiting:
        if (name := waiting.pop()) in seen or name.startswith("jaxcap."):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])  # Importing a module runs its package too.
        file = _find(name)[0]
        # The module's own package counts even where it is installed.
        if not file or (name.partition(".")[0] != package and _is_library(file)):
            continue
        source = file.read_bytes()
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):  # A compiled module, or a broken one that never runs.
            modules[name] = source.hex()
            continue
        modules[name] = _meaning(tree)
        waiting += _imports(tree, name if file.stem == "__init__" else name.rpartition(".")[0])
    return fingerprint(modules)


def _find(name: str) -> tuple[Path | None, list[str]]:
    """A module's file, and the folders of its submodules. Nothing is imported for this."""
    if module := sys.modules.get(name):
        file, folders = vars(module).get("__file__"), vars(module).get("__path__")
    else:
        parent, _, last = name.rpartition(".")
        within = _find(parent)[1] if parent else [*sys.path, str(Path.cwd())]
        spec = importlib.machinery.PathFinder.find_spec(last, within)
        file, folders = (spec.origin, spec.submodule_search_locations) if spec else (None, None)
    return Path(file) if file and Path(file).is_file() else None, list(folders or ())


def _is_library(file: Path) -> bool:
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    return bool(_LIBRARY_FOLDERS & set(file.parts)) or file.resolve().is_relative_to(standard)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """All that may be a module, also where it is imported inside a function."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                base = _absolute("." * level + (module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in names)
            case ast.Call(ast.Name(call) | ast.Attribute(attr=call), [ast.Constant(str(name)), *_]):
                if call in _IMPORTERS:
                    yield _absolute(name, package)


def _absolute(name: str, package: str) -> str:
    try:
        return importlib.util.resolve_name(name, package)
    except ImportError:  # As a fallback for use inside a package would be.
        return ""


def _meaning(node: Any) -> Any:
    """The syntax tree without layout, comments or docstrings, and the same in every Python."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _meaning(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value}]
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
