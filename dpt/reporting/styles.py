"""An agent's line and its name in a legend. Both follow from its label, in every figure."""

import zlib
from typing import Any

from dpt.config.names import TUNED
from dpt.config.rivals import VARIANTS
from dpt.methods.registry import method_classes

# Okabe and Ito's colours, and then some of Tol's, which colour-blind readers can tell apart.
MODEL_COLOUR = "#D55E00"
BLUE, GREEN, PINK, ORANGE, SKY = "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLACK, GREY, WINE, INDIGO, OLIVE = "#000000", "#999999", "#882255", "#332288", "#999933"
COLOURS = (BLUE, GREEN, PINK, ORANGE, SKY, BLACK, GREY, WINE, INDIGO, OLIVE)
# Only models are solid.
DASHES = (
    (4, 2),
    (1, 1.5),
    (6, 2, 1, 2),
    (9, 3),
    (2, 2),
    (4, 1.5, 1, 1.5, 1, 1.5),
    (1, 3.5),
    (9, 2, 3, 2),
)

# No two of one colour are in any recipe's own table, and each has another dash.
BASELINES = {
    BLUE: {
        "thompson": "Thompson sampling",
        "psrl_true_prior": "PSRL, true prior",
        "lints": "LinTS",
        "seed_sampling": "Seed sampling",
        "psrl_river_prior": "PSRL, river prior",
        "bayesian_dqn": "Bayesian DQN",
        "eubrl": "EUBRL",
    },
    GREEN: {
        "gittins": "Gittins index",
        "greedy_true_prior": "Greedy, true prior",
        "greedy_river_prior": "Greedy, river prior",
        "room_search": "Room search",
        "bootstrapped_dqn": "Bootstrapped DQN",
        "regression": "Ridge regression",
        "empirical": "Empirical best arm",
        "sliding_ucb": "Sliding-window UCB",
    },
    PINK: {
        "ucb_tuned": "UCB, tuned",
        "mbie_eb": "MBIE-EB",
        "linucb": "LinUCB",
        "concurrent_ucrl": "Concurrent UCRL",
        "count_dqn": "DQN, counts",
        "simhash_dqn": "DQN, SimHash counts",
        "bayes_ucb": "Bayes-UCB",
        "lcb": "LCB",
    },
    ORANGE: {
        "ucb": "UCB",
        "ucrl2": "UCRL2",
        "ucb1": "UCB1",
        "lsvi_ucb": "LSVI-UCB",
        "pseudo_count_dqn": "DQN, pseudo-counts",
        "thompson_resampling": "Thompson resampling",
        "sharpened_psrl_each_step": "Sharpened PSRL, each step",
        "sharpened_psrl_river_prior_each_step": "Sharpened PSRL, river prior, each step",
    },
    SKY: {
        "sharpened_thompson": "Sharpened Thompson",
        "psrl": "PSRL",
        "psrl_refuted": "PSRL, true prior, until refuted",
        "concurrent_psrl": "Concurrent PSRL",
        "thompson_vote": "Thompson sampling, by vote",
        "lints_tuned": "LinTS, tuned",
        "thompson_resampling_tuned": "Thompson resampling, tuned",
        "discounted_thompson": "Discounted Thompson",
    },
    BLACK: {
        "epsilon_greedy": "ε-greedy",
        "greedy": "Greedy",
        "dqn": "DQN",
        "q_learning": "Q-learning",
        "bayes_optimal": "Bayes-optimal",
        "greedy_true_prior_each_step": "Greedy, true prior, each step",
        "greedy_river_prior_each_step": "Greedy, river prior, each step",
    },
    GREY: {
        "random": "Random",
        "dirichlet_mixture": "Dirichlet mixture",
        "orlc": "ORLC",
        "bamcp": "BAMCP",
        "vbrb": "VBRB",
    },
    WINE: {
        "ids": "IDS",
        "beb": "BEB",
        "rmax": "R-max",
        "prediction_gain_dqn": "DQN, prediction gain",
        "mbie_eb_each_step": "MBIE-EB, each step",
        "discounted_ucb": "Discounted UCB",
        "boss": "BOSS",
    },
    INDIGO: {
        "thompson_paper": "Thompson sampling, Gaussian prior",
        "psrl_each_step": "PSRL, true prior, each step",
        "psrl_river_prior_each_step": "PSRL, river prior, each step",
        "optimistic_thompson": "Optimistic Thompson",
        "optimistic_psrl": "Optimistic PSRL",
        "psrl_tuned": "PSRL, tuned",
        "thompson_true_prior": "Thompson sampling, true prior",
        "rlsvi": "RLSVI",
    },
    OLIVE: {
        "kl_ucb": "KL-UCB",
        "sharpened_psrl": "Sharpened PSRL",
        "sharpened_psrl_river_prior": "Sharpened PSRL, river prior",
        "beb_each_step": "BEB, each step",
        "ucbvi": "UCBVI",
        "euler": "EULER",
        "sharpened_thompson_true_prior": "Sharpened Thompson, true prior",
        "sliding_thompson": "Sliding-window Thompson",
    },
}
MODELS = {
    **{cls.kind: (cls.name, cls.colour) for cls in method_classes() if cls.colour},
    "hf:gpt2": ("GPT-2", BLUE),
    "hf:llama": ("Llama", GREEN),
    "hf:mamba": ("Mamba", PINK),
}
# For any other model.
SPARE_COLOURS = (
    ORANGE,
    SKY,
    INDIGO,
    OLIVE,
    "#44AA99",
    "#AA4499",
    "#117733",
    "#CC6677",
    "#664400",
)
# What the built-in recipes' own labels stand for.
KINDS = {label: variant["kind"] for label, variant in VARIANTS.items()} | {
    "thompson_paper": "thompson",
    "thompson_vote": "optimistic_thompson",
    "regression": "linucb",
    "empirical": "lcb",
}


def style(name: str, is_model: bool = False) -> dict[str, Any]:
    """Return the options of an agent's line, for Matplotlib."""
    base = name.removesuffix(TUNED)
    if is_model or base in MODELS:
        colour = MODELS[base][1] if base in MODELS else _pick(SPARE_COLOURS, base)
        # Beneath the others, so that a baseline it matches still shows.
        width = 2.6 if name == base else 1.2
        return {"color": colour, "linestyle": "-", "linewidth": width, "zorder": 1.9}
    colour = _pick(COLOURS, name)
    dash = _pick(DASHES, f"{name} dash")
    for row, (each, names) in enumerate(BASELINES.items()):
        if name in names:
            colour = each
            dash = DASHES[(row % 3 + list(names).index(name)) % len(DASHES)]
    return {"color": colour, "linestyle": (0, dash), "linewidth": 1.6}


def proper_name(name: str, kind: str | None = None) -> str:
    """A user's own label stays as typed, and so does one of ours given to another `kind`."""
    if (base := name.removesuffix(TUNED)) in MODELS:
        return MODELS[base][0] + ", tuned" * (name != base)
    known = (names[name] for names in BASELINES.values() if name in names)
    return next(known, name) if kind in (None, KINDS.get(name, name)) else name


def _pick(options: tuple[Any, ...], name: str) -> Any:
    # Python's own hash differs from one process to the next.
    return options[zlib.crc32(name.encode()) % len(options)]
