"""Collecting settings from YAML files and overrides, as text that remembers where it stood.

Values stay text until their key's type is known. YAML's own guesses would make a string
of `1e-4`, and a number of the folder name `2024`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.files import PathLike, absolute, as_path, exists, is_same_file, read_text
from jaxcap.migrations.settings import BEFORE_THE_KEY

MAX_CHARACTERS = 100_000
MAX_KEYS = 1000
MAX_DEPTH = 4
MAX_ANCESTORS = 100

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_NULLS = ("", "~", "null", "Null", "NULL", "None")


class Setting(NamedTuple):
    text: str | None  # None stands for null.
    place: str
    is_foreign: bool = False  # From a run's config, which the user need not have written.


def shipped_names() -> list[str]:
    files = SHIPPED.rglob("*.yaml")
    return sorted(file.relative_to(SHIPPED).with_suffix("").as_posix() for file in files)


def read_layers(name: PathLike, *, is_foreign: bool = False) -> list[dict[str, Setting]]:
    """The settings of those that a config extends and then its own, each by dotted key.

    A config that is reached in two ways counts once, at its first place.
    """
    layers: dict[Path, dict[str, Setting]] = {}

    def add(file: Path, children: tuple[Path, ...], is_foreign: bool) -> None:
        settings, chain = _read_file(file), (*children, file)
        if _lies_in_a_run(file):
            unstated = {key: Setting(text, str(file)) for key, text in BEFORE_THE_KEY.items()}
            settings, is_foreign = unstated | settings, True
        for key in [key for key in settings if key.partition("[")[0] == "extends"]:
            text, place, _ = settings.pop(key)
            if not text:
                continue
            try:
                parent = _find(text, folder=file.parent)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if any(is_same_file(parent, child) for child in chain):
                raise InputError(f"{place}: {parent} extends itself. Remove one `extends`.")
            if len(chain) == MAX_ANCESTORS:
                raise InputError(f"{place}: configs extend each other over {MAX_ANCESTORS} deep.")
            if absolute(parent) not in layers:
                add(parent, chain, is_foreign)
        layers[absolute(file)] = {k: s._replace(is_foreign=is_foreign) for k, s in settings.items()}

    add(_find(str(name), folder=Path()), (), is_foreign)
    return list(layers.values())


def read_override(override: str) -> tuple[str, Setting]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(f"Cannot read the override {override!r}. Write section.key=value.")
    return key, Setting(None if text in _NULLS else text, f"the override {override!r}")


def _lies_in_a_run(file: Path) -> bool:
    return any(exists(path.parent / "run.json") for path in (file, absolute(file)))


def _find(name: str, folder: Path) -> Path:
    file = as_path(name)
    if not file.is_absolute():  # As a URL is.
        file = as_path(folder / file)
    if exists(file) and file.is_file():
        return file
    if (shipped := name.removesuffix(".yaml")) in shipped_names():
        return SHIPPED / f"{shipped}.yaml"
    raise InputError(
        f"{name} is neither a file nor a shipped config. {suggest(name, shipped_names())}"
    )


def compose(file: Path, kind: str) -> yaml.Node | None:
    """The file's YAML with its line numbers, and every value still text. `kind` is for messages."""
    text = read_text(file)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{file} is too long for a {kind}: over {MAX_CHARACTERS:,} characters.")
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise InputError(f"{file}, line {line}: not valid YAML ({error.problem}).{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{file} cannot be read as a YAML {kind}.") from None


def _read_file(file: Path) -> dict[str, Setting]:
    root = compose(file, "config")
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{file} is not a config: it must hold sections such as `train:`.")

    settings: dict[str, Setting] = {}
    for key, setting in walk(root, file, parents=()):
        if key in settings:
            raise InputError(f"{setting.place}: {key} is set twice. Keep only one.")
        if len(settings) == MAX_KEYS:
            raise InputError(f"{file} has too many keys for a config: over {MAX_KEYS:,}.")
        settings[key] = setting
    return settings


def walk(
    section: yaml.MappingNode, file: Path, parents: tuple[str, ...]
) -> Iterator[tuple[str, Setting]]:
    for name, node in section.value:
        names = (*parents, name.value if isinstance(name, yaml.ScalarNode) else "?")
        key, place = ".".join(names), f"{file}, line {name.start_mark.line + 1}"
        if len(names) > MAX_DEPTH:
            raise InputError(f"{place}: {key} is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(node, yaml.SequenceNode):
            if key != "extends" or not all(isinstance(n, yaml.ScalarNode) for n in node.value):
                raise InputError(f"{place}: {key} takes one value, not a list.")
            yield from ((f"{key}[{i}]", Setting(n.value, place)) for i, n in enumerate(node.value))
        elif isinstance(node, yaml.ScalarNode):
            is_null = node.style is None and node.value in _NULLS
            yield key, Setting(None if is_null else node.value, place)
        elif node.value:
            yield from walk(node, file, names)
        else:
            yield key, Setting(None, place)
