from functools import reduce

import pytest

from baselines.errors import InputError
from dpt.config.loading import load_recipe
from dpt.config.reading import parse_yaml

CLEAN = """\
task:
  family: gaussian_bandit
  noise: 0.25
  offset: -1
data: {fresh: false}
agents:
  café:
    kind: ucb
eval:
  episodes: 1000
  agents:
    - "thompson"
    - café
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)
)


def load(text, tmp_path):
    (tmp_path / "r.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_recipe(tmp_path / "r.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(": ", ":\t").replace("\n", "\t\r\n"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace(":", "\u200b:\u200b").replace("\n", "\n\u200b"),
        CLEAN.replace('"thompson"', "“thompson”").replace("ucb", "‘ucb’"),
        CLEAN.replace("false", "No").replace("-1", "−1"),
        f"```yaml\n{CLEAN}```\n",
        *(CLEAN.replace("1000", n) for n in ("1,000", "1_000", "1 000", "1\u202f000", "1e3")),
    ],
)
def test_recipes_as_people_save_and_paste_them(typed, tmp_path):
    assert load(typed, tmp_path) == load(CLEAN, tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("  noise", "\tnoise"), "line 3 .*a tab"),
        (CLEAN.replace("0.25", "0,25"), "decimals with a point"),
        (CLEAN.replace("0.25", "1,250"), "decimals with a point"),
        (CLEAN.replace("1000", "1.000"), "write 1 or 1000"),
        (CLEAN.replace("fresh: false", "tasks: 20,000"), "line 5 .*20,000 may be one number"),
        (CLEAN + "offline: {sizes: [100, 1,500]}", "1,500 may be one number"),
        ("seed: " + "[\n" * 5000 + "]" * 5000, "nested more than 30 deep"),
        ("seed: &a [*a]", "nested more than 30 deep"),
        ("? " + "a." * 5000 + "b\n: 1", "nested more than 30 deep"),
        (BOMB, "more than 10,000 values"),
        ("[a]: 1", "name must be plain text"),
        (b"\x89PNG\r\n\x1a\n\0", "is not text"),
    ],
    ids=range(12),
)
def test_unclear_recipes_name_their_fault(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load(text, tmp_path)


def test_deep_lists_are_refused_in_flags_and_in_python():
    with pytest.raises(InputError, match="--seed has lists or settings nested"):
        parse_yaml("[" * 40 + "]" * 40, "--seed")
    with pytest.raises(InputError, match="seed has lists or settings nested"):
        load_recipe("river", {"seed": reduce(lambda inner, _: [inner], range(5000), [])})


@pytest.mark.parametrize(
    ("flag", "text", "expected"),
    [
        ("--task.arguments.is_slippery", "no", "False"),
        ("--task", "{arguments: {a: Yes, b: 'no'}}", {"arguments": {"a": "True", "b": "no"}}),
        ("--eval.agents", "[no]", ["no"]),
        ("--offline.sizes", "[10,100,0,5]", ["10", "100", "0", "5"]),
        ("--task.file", "Tom’s\xa0log  1-2.csv", "Tom’s\xa0log  1-2.csv"),
    ],
)
def test_only_what_cannot_be_meant_as_typed_is_respelt(flag, text, expected):
    assert parse_yaml(text, flag) == expected
