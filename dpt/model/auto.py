"""Letting `transformers.AutoModel` load any method's checkpoint."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

import wrapt

from dpt.methods.registry import method_classes


def offer_models(configuration_auto: Any) -> None:
    """Register them when a configuration is first looked up.

    It cannot be done as the library is imported, since one of them may be importing it.
    """

    def registering(load: Callable[..., Any], _: Any, args: Any, kwargs: Any) -> Any:
        _register()
        return load(*args, **kwargs)

    wrapt.wrap_function_wrapper(configuration_auto, "AutoConfig.from_pretrained", registering)


@cache
def _register() -> None:
    from transformers import AutoConfig, AutoModel

    paths = {path for method in method_classes() for path in method.model_classes}
    for model in map(resolve_name, paths):
        AutoConfig.register(model.config_class.model_type, model.config_class)
        AutoModel.register(model.config_class, model)
