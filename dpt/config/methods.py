"""A recipe's methods: which ones it chooses, and their settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from baselines.errors import InputError
from data_gen.io.own_code import is_import_path, resolve
from dpt.config.checking import as_section, construct, field_names, suggest
from dpt.config.networks import has_backbone
from dpt.config.reading import Settings
from dpt.methods.protocol import Method
from dpt.methods.registry import COMPANION, DEFAULT, METHODS, method_class, method_classes


def chosen_kind(given: Settings, usual: Settings) -> str:
    """Both arguments are `model` sections: the user's, and the built-in recipe's."""
    # A backbone is asked for as the default method's, whatever the built-in recipe trains.
    is_usual = usual.get("kind") in METHODS and not has_backbone(given)
    fallback = usual["kind"] if is_usual else DEFAULT
    kind = str(given.get("kind") or fallback)
    return kind if is_import_path(kind) else kind.lower()


def chosen_class(given: Settings, usual: Settings) -> type[Method]:
    return method_class(chosen_kind(given, usual))


def keys_of(kind: str) -> set[str]:
    """Return the `model` keys that a method reads. A recipe's keys are in lower case."""
    if is_import_path(kind):
        own: Any = resolve(kind)
        return {"kind", *map(str.lower, field_names(own))} - {"needs_dataset"}
    return method_class(kind).setting_names()


def read_method(
    kind: str, given: Settings, usual: Settings, sections: Mapping[str, Any]
) -> Method:
    """Another method's settings are passed over, so that one list of flags serves several."""
    cls = method_class(kind)
    keys = keys_of(kind)
    own = {key: value for key, value in (given | {"kind": kind}).items() if key in keys}
    return cls.read(own, usual, sections.get(cls.section or ""))


def model_keys() -> set[str]:
    return {"kind"}.union(*(cls.setting_names() for cls in method_classes()))


def section_types() -> dict[str, type]:
    return {c.section: c.section_type for c in method_classes() if c.section and c.section_type}


def read_methods(usual: Settings, own: Settings) -> dict[str, Any]:
    """Return the fields of a `Recipe` that describe its methods."""
    given = as_section(own.get("model"), "model")
    usual_model = usual.get("model", {})
    kind = chosen_kind(given, usual_model)
    known = model_keys() | keys_of(kind)
    for key in given.keys() - known:
        raise InputError(f"unknown setting model.{key}; {suggest(key, known, 'model.')}")

    sections: dict[str, Any] = {}
    for name, section_type in section_types().items():
        values = own.get(name)
        if name == COMPANION and isinstance(values, str | bool):
            values = None
        values = usual.get(name, {}) | as_section(values, name)
        sections[name] = construct(section_type, values, name)

    companion = None
    if asks_for_companion(own) and method_class(kind).section != COMPANION:
        companion = read_method(COMPANION, {}, {}, sections)
    return {
        "model": read_method(kind, given, usual_model, sections),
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
