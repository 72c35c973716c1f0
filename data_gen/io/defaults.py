"""Settings that say the same thing in two ways. Stored records may hold either."""

from typing import Any

# The default of `train.memory`, in gigabytes.
MEMORY = 0.4


def in_full(settings: Any) -> Any:
    """Return a record's settings with each default that was left open spelled out."""
    if not isinstance(settings, dict):
        return settings
    task = _section(settings, "task")
    window = _section(settings, "model").get("window")
    defaults: dict[str, dict[str, Any]] = {
        "data": {"stride": 1},
        "model": {"kind": "dpt"},
        "train": {"memory": MEMORY},
        "eval": {"seed": settings.get("seed"), "window": window},
    }
    full = dict(settings)
    for name, usual in defaults.items():
        if given := _section(settings, name):
            full[name] = given | {k: v for k, v in usual.items() if given.get(k) is None}
    # A model's definition holds the window with which it played.
    if window and "window" in settings:
        full["window"] = settings["window"] or window
    if task.get("family") == "riverswim" and task.get("horizon") == "published":
        full["task"] = task | {"horizon": 20 if task["version"] == "osband" else None}
    # A table is known by its content, wherever it lies.
    if task.get("file") and "facts" in task:
        full["task"] = task | {"file": None}
    # DREAM's records up to 0.4.0 also hold the options of a transformer, which it never read.
    if (model := _section(settings, "model")).get("kind") == "dream":
        full["model"] = {key: model.get(key) for key in ("kind", "width")}
    # A deep agent reads none of the facts that are derived from an environment.
    if "learn" in settings and "facts" in task:
        full["task"] = task | {"facts": task["facts"].get("fingerprint")}
    if "start" in settings:
        full["start"] = in_full(settings["start"])
    if "assumed" in settings:
        full["assumed"] = in_full({"task": settings["assumed"]})["task"]
    return full


def _section(settings: dict[str, Any], name: str) -> dict[str, Any]:
    section = settings.get(name)
    return section if isinstance(section, dict) else {}
