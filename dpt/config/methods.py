"""A recipe's methods: which ones it chooses, and their settings."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from baselines.errors import InputError
from dpt.config.checking import as_section, construct, suggest
from dpt.config.networks import has_backbone
from dpt.config.reading import Settings
from dpt.methods.protocol import Method
from dpt.methods.registry import COMPANION, DEFAULT, method_class, method_classes


def chosen_class(given: Settings, usual: Settings) -> type[Method]:
    """Both arguments are `model` sections: the user's, and the built-in recipe's."""
    # A backbone is asked for as the default method's, whatever the built-in recipe trains.
    fallback = DEFAULT if has_backbone(given) else usual.get("kind", DEFAULT)
    return method_class(str(given.get("kind") or fallback).lower())


def model_keys() -> set[str]:
    return {"kind"}.union(*(cls.setting_names() for cls in method_classes()))


def section_types() -> dict[str, type]:
    return {c.section: c.section_type for c in method_classes() if c.section and c.section_type}


def read_methods(usual: Settings, own: Settings) -> dict[str, Any]:
    """Return the fields of a `Recipe` that describe its methods."""
    given = as_section(own.get("model"), "model")
    usual_model = usual.get("model", {})
    cls = chosen_class(given, usual_model)
    # Another method's settings are passed over, so that one list of flags serves several.
    for key in given.keys() - (known := model_keys()):
        raise InputError(f"unknown setting model.{key}; {suggest(key, known, 'model.')}")
    given.pop("kind", None)

    sections: dict[str, Any] = {}
    for name, section_type in section_types().items():
        values = own.get(name)
        if name == COMPANION and isinstance(values, str | bool):
            values = None
        values = usual.get(name, {}) | as_section(values, name)
        sections[name] = construct(section_type, values, name)

    companion = None
    if asks_for_companion(own) and cls.section != COMPANION:
        companion = method_class(COMPANION).read({}, {}, sections[COMPANION])
    return {
        "model": cls.read(given, usual_model, sections.get(cls.section or "")),
        "companion": companion,
        "model_settings": (given, usual_model),
        "sections": sections,
    }


def asks_for_companion(own: Settings) -> bool:
    """Its section is true, false or its settings."""
    value = own.get(COMPANION, False)
    if not isinstance(value, str | bool):
        return True
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise InputError(f"{COMPANION} cannot be {value}: it is true or false") from None
