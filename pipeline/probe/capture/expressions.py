"""The expressions that make a patch again, and their Python text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .names import ORIGINAL, Glue, Name


@dataclass(frozen=True)
class Factory:
    """A function that the glue module will hold."""

    name: str
    origin: str
    parameters: tuple[str, ...]
    body: str


@dataclass(frozen=True)
class Attribute:
    of: Recipe
    name: str


@dataclass(frozen=True)
class Apply:
    function: Recipe
    arguments: tuple[Recipe, ...] = ()
    keywords: dict[str, Recipe] = field(default_factory=dict)


@dataclass(frozen=True)
class Display:
    """A tuple, list or dict. `template` has `{}` for each part."""

    template: str
    parts: tuple[Recipe, ...] = ()


Recipe = Name | Factory | Attribute | Apply | Display
THE_ORIGINAL = Display(ORIGINAL)


def parts_of(recipe: Recipe) -> Iterator[Recipe]:
    yield recipe
    match recipe:
        case Attribute(of=inner):
            yield from parts_of(inner)
        case Apply(function=function, arguments=arguments, keywords=keywords):
            for each in (function, *arguments, *keywords.values()):
                yield from parts_of(each)
        case Display(parts=parts):
            for each in parts:
                yield from parts_of(each)


def uses_original(recipe: Recipe) -> bool:
    return any(each is THE_ORIGINAL for each in parts_of(recipe))


def spell(recipe: Recipe, glue: Glue) -> str:
    match recipe:
        case Name():
            return glue.spell(recipe)
        case Factory(name=wish, origin=origin, parameters=parameters, body=body):
            name = glue.fresh(f"_make_{wish.strip('<>_')}")
            glue.definitions.append(f"# Copied from {origin}.\ndef {name}({', '.join(parameters)}):\n{body}")
            return name
        case Attribute(of=inner, name=name):
            return f"{spell(inner, glue)}.{name}"
        case Apply(function=function, arguments=arguments, keywords=keywords):
            named = (f"{name}={spell(each, glue)}" for name, each in keywords.items())
            return (
                f"{spell(function, glue)}({', '.join([*(spell(each, glue) for each in arguments), *named])})"
            )
    parts = [spell(each, glue) for each in recipe.parts]
    return recipe.template.format(*parts) if parts else recipe.template
