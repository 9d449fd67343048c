"""Recipes from YAML, mappings and command-line settings, and back."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from floodprone.errors import InputError
from floodprone.recipe.recipe import Recipe
from floodprone.recipe.section import BACKSLASH_IN_QUOTES, FileSection

S = TypeVar("S", bound=BaseModel)

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike] | None
RecipeSource = Recipe | Mapping[str, Any] | PathLike | None

MAX_RECIPE_BYTES = 1 << 20
MAX_RECIPE_VALUES = 200_000
_NOT_A_FILE = re.compile(r"[a-z]{2,}:")
_NOT_A_RECIPE = "`floodprone init` writes a recipe. Data files go after --dem and --floods."
# What the parser says of the commonest slips, and what the user did.
_SLIPS = {
    r"double-quoted.*escape": BACKSLASH_IN_QUOTES,
    r"character '\\t'": "it has a tab, which a recipe cannot. Use spaces.",
    r"mapping values are not allowed": (
        "it, or the line above, is not `key: value`. Check its indent, put a plain space after the key's "
        "colon, and put quotes around a value that holds a colon."
    ),
    r"scanning an alias": "a value that starts with * must be in quotes, as in '*.tif'.",
}


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(None, None, f"the key '{name}' is given twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-4 as text, which nobody who types it means.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), None)


def _read_yaml(text: str | bytes, name: str) -> Any:
    if len(text) > MAX_RECIPE_BYTES:
        raise InputError(f"{name}: larger than 1 MiB, so not a recipe. {_NOT_A_RECIPE}")
    try:
        value = yaml.load(text, _Loader)
        if any(count > MAX_RECIPE_VALUES for count, _ in enumerate(_leaves(value))):
            raise InputError(f"{name}: its aliases expand to over {MAX_RECIPE_VALUES:,} values. Shorten it.")
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = f"{error.context} {error.problem}"
        slips = [said for pattern, said in _SLIPS.items() if re.search(pattern, problem)]
        cause = slips[0] if slips else f"{error.problem}. Correct the YAML there."
        raise InputError(f"{name}: {line}{cause}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{name}: not YAML text in UTF-8. {_NOT_A_RECIPE}") from None
    return value


def _leaves(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)


def _as_mapping(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"{name}: a recipe is lines of `key: value`. `floodprone init` writes one.")
    return dict(_plain(value or {}))


def _plain(value: Any) -> Any:
    """A deep copy in which paths are text."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else deepcopy(value)


def parse_recipe(source: Mapping[str, Any] | str, name: str = "recipe") -> Recipe:
    """A recipe from a mapping or from YAML text. No file is touched."""
    mapping = _as_mapping(_read_yaml(source, name) if isinstance(source, str) else source, name)
    return parse_section(Recipe, mapping, name)


def parse_section(kind: type[S], mapping: Mapping[str, Any], name: str) -> S:
    """A key that is None takes its default. `name` leads any message."""
    given = {key: value for key, value in mapping.items() if value is not None}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = dict.fromkeys(_describe(fault, given) for fault in error.errors()[:5])
        raise InputError(f"{name}: {' '.join(faults)}") from None


def _describe(fault: Any, mapping: dict[str, Any]) -> str:
    steps: list[str] = []
    value: Any = mapping
    for step in fault["loc"]:  # Pydantic adds steps of its own, which the user never typed.
        is_key = isinstance(value, dict) and step in value
        if is_key or (isinstance(value, list) and step in range(len(value))):
            steps.append(str(step))
            value = value[step]
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        cause = f"`{fault['loc'][-1]}` is missing. Add it"
    else:
        cause = f"{fault['msg'].replace('Input', 'this', 1)}, not {fault['input']!r:.60}"
    where = f"`{'.'.join(steps)}`: " if steps else ""
    return where + cause + ("" if cause.endswith((".", "?")) else ".")


def load_recipe(
    source: RecipeSource,
    dem: Paths = None,
    floods: Paths = None,
    settings: Sequence[str] = (),
) -> Recipe:
    """A recipe with the command line's changes made and every path absolute.

    A path in a recipe file starts from that file's folder. One that is typed starts from the
    working folder if it exists there.
    """
    name, folder = "recipe", Path()
    if isinstance(source, Recipe):
        mapping = recipe_mapping(source)
    elif isinstance(source, str | os.PathLike):
        name, folder = os.fspath(source), Path(source).parent
        try:
            with Path(source).open("rb") as file:
                mapping = _as_mapping(_read_yaml(file.read(MAX_RECIPE_BYTES + 1), name), name)
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}. Give the path of a recipe's YAML file.") from None
    else:
        mapping = _as_mapping(source, name)

    typed = []
    for key, given in (("dem", dem), ("floods", floods)):
        paths = [given] if isinstance(given, str | os.PathLike) else given or []
        named = [_with_path(mapping.get(key), os.path.abspath(Path(p).expanduser())) for p in paths]  # noqa: PTH100
        if named:
            mapping[key] = named if len(named) > 1 else named[0]
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {setting}: write it as KEY=VALUE, such as --set sampling.size=2000.")
        typed.append(_read_yaml(text, f"--set {key}"))
        _assign(mapping, key.strip().split("."), typed[-1], key)
    typed_texts = {leaf for leaf in _leaves(typed) if isinstance(leaf, str)}

    def absolute(path: str) -> str:
        if _NOT_A_FILE.match(path):
            return path
        given = Path(path.replace("\\", "/")).expanduser()
        return os.path.abspath(given if path in typed_texts and given.exists() else folder / given)  # noqa: PTH100

    recipe = with_paths(parse_recipe(mapping, name), absolute)
    changes: dict[str, Any] = {
        key: _matching(getattr(recipe, key)) for key in ("dem", "floods") if getattr(recipe, key)
    }
    return recipe.model_copy(
        update=changes | {"checksums": {absolute(k): v for k, v in recipe.checksums.items()}}
    )


def _matching(sections: list[FileSection]) -> list[FileSection]:
    """A path with * or ? stands for every file that it matches, in the order of their names."""
    found = []
    for section in sections:
        wild = re.search(r"[*?]", section.path) and not Path(section.path).exists()
        paths = sorted(glob.glob(section.path.replace("[", "[[]"))) if wild else []  # noqa: PTH207
        found += [section.model_copy(update={"path": path}) for path in paths] or [section]
    return found


def _with_path(declared: Any, path: str) -> Any:
    """What the recipe declares of a file still holds when only its path is given again."""
    return declared | {"path": path} if isinstance(declared, dict) else path


def _assign(mapping: dict[str, Any], steps: list[str], value: Any, key: str) -> None:
    holder: Any = mapping
    if steps[0] == "models" and len(steps) > 1:
        mapping.setdefault("models", ["auto"])
    for position, step in enumerate(steps):
        slot: Any = step
        if isinstance(holder, list):
            if not step.isdigit() or int(step) >= len(holder):
                listed = ".".join(steps[:position])
                raise InputError(
                    f"--set {key}: `{listed}` is a list. Name one of it, from 0 to {len(holder) - 1}."
                )
            slot = int(step)
        if position == len(steps) - 1:
            holder[slot] = value
            return
        child = holder[slot] if isinstance(holder, list) else holder.get(slot)
        numbered = steps[position + 1].isdigit()
        if isinstance(child, list) and len(child) == 1 and not numbered:
            child = child[0]
        if step in ("dem", "floods", "models") and numbered and not isinstance(child, list):
            child = [child]
        elif not isinstance(child, dict | list):
            child = {} if child is None else {_short_form_key(steps[: position + 1]): child}
        holder[slot] = child
        holder = child


def _short_form_key(steps: list[str]) -> str:
    """The key whose value a bare word stands for, at this place in a recipe."""
    if steps[-1] == "tuner":
        return "name"
    return {"models": "model", "validation": "scheme"}.get(steps[0], "path")


def with_paths(part: Any, change: Callable[[str], str]) -> Any:
    """A copy of a recipe, or of any part of one, with `change` made to the path of every file."""
    if isinstance(part, BaseModel):
        fields = {name: with_paths(value, change) for name, value in part}
        changed = {name: value for name, value in fields.items() if value != getattr(part, name)}
        path = {"path": change(part.path)} if isinstance(part, FileSection) else {}
        return part.model_copy(update=changed | path)
    if isinstance(part, dict):
        return {key: with_paths(value, change) for key, value in part.items()}
    return [with_paths(item, change) for item in part] if isinstance(part, list) else part


def recipe_mapping(recipe: Recipe) -> dict[str, Any]:
    """The recipe as plain data with its defaults filled in. It parses back to the same recipe."""
    return recipe.model_dump(mode="json", exclude_none=True, warnings=False)


def recipe_text(mapping: Mapping[str, Any]) -> str:
    return yaml.safe_dump(
        dict(mapping), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
