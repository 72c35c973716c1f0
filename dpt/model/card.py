"""A checkpoint's model card."""

from data_gen.io.cards import SOURCE, write_card
from dpt.model.folder import CheckpointRecord, planned_steps
from dpt.model.lineage import network_of, prior_of
from dpt.networks.settings import GraphNetwork
from dpt.planning.method import EXPLORER, GENERALIST

METADATA = {"library_name": "transformers", "pipeline_tag": "reinforcement-learning"}
TEXT = f"""Like the Decision-Pretrained Transformer of {SOURCE}, it chooses actions from the
history of one task, with no further training. Outside what it was trained on, `Policy` answers
from the exact posterior or refuses. `checkpoint.json` has its whole recipe.

```python
from dpt import Policy

policy = Policy("FOLDER")
print(policy.probabilities(state=0))
```

That needs numbered states; any checkpoint can be run by `dpt eval`. After `import dpt`,
`transformers.AutoModel.from_pretrained` loads the network itself.
"""
EXPLORER_TEXT = """From the history of one task, its transformer predicts the task and its own
error, and a planner acts on that. `checkpoint.json` has its whole recipe, and
`dpt eval --model FOLDER` measures it.

```python
from dpt import Policy

policy = Policy("FOLDER")
print(policy.act(state=0))
```
"""
GENERALIST_TEXT = EXPLORER_TEXT.replace(
    '"FOLDER"', '"FOLDER", states=6, actions=2, episodes=50, horizon=20'
)
DREAM_TEXT = """DREAM, after [Liu et al. (2021)](https://arxiv.org/abs/2008.02790). It
explores a task for one episode, and then exploits what it found. `dpt eval --model FOLDER`
runs it, and `checkpoint.json` has its whole recipe.
"""


def write_model_card(record: CheckpointRecord) -> None:
    model, recipe, steps = record.settings, record.recipe, record.training["step"]
    others = "; it also fits any other number of actions" * record.any_actions
    if is_planner := isinstance(model, GraphNetwork):
        others = "; it also fits any other finite episodic task"
    if record.kind == GENERALIST:
        others = "; it was trained on many shapes, and fits any bandit or finite MDP"
    facts = {
        "Task": f"{record.spaces}{others}",
        "Prior": prior_of(recipe),
        "Model": f"{network_of(recipe)}, of width {model.width}",
        "Training": f"{steps:,} of {planned_steps(recipe):,} steps, seed {recipe['seed']}",
    }
    name, text = {
        "dpt": ("Value-iteration network" if is_planner else "DPT", TEXT),
        "dream": ("DREAM", DREAM_TEXT),
        EXPLORER: ("Explorer", EXPLORER_TEXT),
        GENERALIST: ("Generalist", GENERALIST_TEXT),
    }[record.kind]
    title = f"{name} for {recipe['task']['family']}"
    write_card(record.folder, METADATA, title, facts, text)
