"""The expressions that make a patch again, and their Python text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .names import ORIGINAL, GlueModule, ImportableName


@dataclass(frozen=True)
class FactoryRecipe:
    """A function that the glue module will hold."""

    name: str
    origin: str
    """Where its body was copied from."""
    parameters: tuple[str, ...]
    body: str


@dataclass(frozen=True)
class AttributeRecipe:
    """An attribute of what another recipe makes."""

    owner: Recipe
    name: str


@dataclass(frozen=True)
class CallRecipe:
    """A call of what another recipe makes."""

    function: Recipe
    arguments: tuple[Recipe, ...] = ()
    keywords: dict[str, Recipe] = field(default_factory=dict)


@dataclass(frozen=True)
class LiteralRecipe:
    """A constant, or a tuple, list or dict, for which `template` has `{}` in place of each part."""

    template: str
    parts: tuple[Recipe, ...] = ()


Recipe = ImportableName | FactoryRecipe | AttributeRecipe | CallRecipe | LiteralRecipe
THE_ORIGINAL = LiteralRecipe(ORIGINAL)
"""The unpatched target, which a wrapper in the glue module gets as its argument."""


def parts_of(recipe: Recipe) -> Iterator[Recipe]:
    """Yield a recipe, and all the recipes inside it."""
    yield recipe
    match recipe:
        case AttributeRecipe(owner=owner):
            yield from parts_of(owner)
        case CallRecipe(function=function, arguments=arguments, keywords=keywords):
            for part in (function, *arguments, *keywords.values()):
                yield from parts_of(part)
        case LiteralRecipe(parts=parts):
            for part in parts:
                yield from parts_of(part)


def uses_original(recipe: Recipe) -> bool:
    """Say whether a recipe needs the unpatched target."""
    return any(part is THE_ORIGINAL for part in parts_of(recipe))


def spell(recipe: Recipe, glue: GlueModule) -> str:
    """Write a recipe as an expression, and add the imports and factories that it needs to the glue module."""
    match recipe:
        case ImportableName():
            return glue.spell(recipe)
        case FactoryRecipe(name=wish, origin=origin, parameters=parameters, body=body):
            name = glue.fresh(f"_make_{wish.strip('<>_')}")
            glue.definitions.append(f"# Copied from {origin}.\ndef {name}({', '.join(parameters)}):\n{body}")
            return name
        case AttributeRecipe(owner=owner, name=name):
            return f"{spell(owner, glue)}.{name}"
        case CallRecipe(function=function, arguments=arguments, keywords=keywords):
            callee = spell(function, glue)
            passed = [spell(argument, glue) for argument in arguments]
            passed += [f"{name}={spell(argument, glue)}" for name, argument in keywords.items()]
            return f"{callee}({', '.join(passed)})"
    if not recipe.parts:
        return recipe.template
    return recipe.template.format(*(spell(part, glue) for part in recipe.parts))
