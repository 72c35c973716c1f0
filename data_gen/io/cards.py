"""The `README.md` of a dataset or a checkpoint, as the Hugging Face Hub reads it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from baselines.protocol import Spaces
from data_gen.io.storage import CODE_VERSION, write_atomically

TAGS = ["decision-pretrained-transformer", "reinforcement-learning", "in-context-learning"]
SOURCE = "[Lee et al. (2023)](https://arxiv.org/abs/2306.14892)"


def escape_markdown(text: str) -> str:
    """An underscore within a word means nothing to Markdown, so it is left readable."""
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def write_card(
    folder: Path, metadata: Mapping[str, Any], title: str, facts: Mapping[str, str], rest: str
) -> None:
    head = yaml.safe_dump({**metadata, "tags": TAGS}, sort_keys=False)
    facts = {**facts, "Opens with": f"decision-pretrained-transformer {CODE_VERSION} or later"}
    items = "".join(f"- **{key}:** {escape_markdown(text)}\n" for key, text in facts.items())
    card = f"---\n{head}---\n\n# {escape_markdown(title)}\n\n{items}\n{rest}"
    write_atomically(folder / "README.md", card.encode())


def write_dataset_card(folder: Path, manifest: Mapping[str, Any]) -> None:
    settings = manifest["settings"]
    splits = ("train", "validation")
    # With `configs` here, `load_dataset` would mix up the caches of folders of one name.
    metadata = {"task_categories": ["reinforcement-learning"]}
    shards = manifest["shards"].values()
    data = settings["data"]
    sizes = [f"{sum(s['tasks'] for s in shards if s['split'] == n):,} {n}" for n in splits]
    facts = {
        "Task": str(Spaces.from_json(manifest["spaces"])),
        "Histories": f"{' and '.join(sizes)}, of {manifest['steps']:,} steps each",
        "Collectors": ", ".join(f"{name} ({w:g})" for name, w in data["collectors"].items()),
        "Labels": data["labels"],
        "Seed": str(settings["seed"]),
    }
    rest = f"""Each row is one simulated task: a history in it, and the actions to predict.
It is pretraining data for the Decision-Pretrained Transformer of {SOURCE}.
`manifest.json` has all settings and checksums.

```python
from datasets import load_dataset

data = load_dataset("FOLDER_OR_REPOSITORY")
```
"""
    write_card(folder, metadata, f"Histories of {settings['task']['family']}", facts, rest)
