"""The rows that models take in a table."""

from collections.abc import Collection, Sequence

from baselines.errors import InputError

# A model at its tuned temperature has its own name, and then this.
TUNED = "_tuned"


def clashes(models: Sequence[str], baselines: Collection[str] = ()) -> list[str]:
    """Return the names that two rows would have."""
    rows = [row for name in models for row in (name, name + TUNED)]
    return [row for row in rows if rows.count(row) > 1 or row in baselines]


def check_names(models: Sequence[str], baselines: Collection[str] = ()) -> None:
    for name in models:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a model's name must be some text, not {name!r}")
    for row in clashes(models, baselines):
        if row in baselines:
            raise InputError(
                f"{row} is a checkpoint's name and a baseline's; give the model another, "
                "as in --model NAME=DIR, or your agent another label"
            )
        raise InputError(
            f"{row} is the name of two models; give each its own: --model NAME=DIR"
        )
