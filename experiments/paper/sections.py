"""The rows of the page: where each of our figures is found, and the paper's."""

from typing import NamedTuple

from experiments.paper.plan import SHARES


class Row(NamedTuple):
    label: str
    published: str
    experiment: str
    evaluation: str = "online"
    # Keys into an agent's summary.
    statistic: tuple[str, ...] = ("regret",)
    # Of a study.
    case: str | None = None


LAST = ("last_return",)


def _shift(label: str, published: str, case: str, experiment: str = "bandit") -> Row:
    return Row(label, published, experiment, "shift", case=case)


def _gap(label: str, published: str, experiment: str, case: str, size: int = 500) -> Row:
    statistic = ("by_size", str(size), "suboptimality")
    return Row(label, published, experiment, "offline", statistic, case)


def _offline(label: str, published: str, experiment: str, case: str, size: int = 1) -> Row:
    return Row(label, published, experiment, "offline", ("by_size", str(size), "return"), case)


def _room(name: str, experiment: str, *published: str) -> list[Row]:
    random, expert, online = published
    return [
        _offline(f"{name}: offline, random", random, experiment, "uniform_pairs"),
        _offline(f"{name}: offline, expert", expert, experiment, "expert"),
        Row(f"{name}: online, episode 40", online, experiment, statistic=LAST),
    ]


def _expert(share: float, standard: str, biased: str) -> list[Row]:
    case = f"biased, share={share}"
    return [
        _gap(f"{share:.0%} expert: DPT", standard, "bandit", case),
        _gap(f"{share:.0%} expert: DPT-Exp", biased, "bandit_expert", case),
    ]


SECTIONS: dict[str, list[Row]] = {
    "bandit": [
        _gap("Offline suboptimality", "0.0415 (TS 0.0364)", "bandit", "dirichlet_mixture"),
        _shift("Regret", "10.31 (TS 9.21)", "as trained"),
        _shift("Regret, noise 0", "8.72 (TS 8.24)", "noise=0"),
        _shift("Regret, noise 0.5", "13.93 (TS 12.61)", "noise=0.5"),
        _shift("Regret, Bernoulli", "12.56 (TS 10.96)", "family=bernoulli_bandit"),
        _shift("Regret, 1,000 pulls", "", "episodes=1000"),
        _shift("Regret, means U[0.5, 1.5]", "", "offset=0.5"),
        _shift("Regret, means U[−1, 0]", "", "offset=-1"),
    ],
    "expert": [
        *_expert(0.0, "0.0048 (TS 0.0047)", "0.0105 (LCB 0.0114)"),
        *_expert(0.5, "0.0074 (TS 0.0055)", "0.0002 (LCB 0.0002)"),
        *_expert(1.0, "0.0460 (TS 0.0310)", "0 (LCB 0)"),
    ],
    "linear": [
        Row("Regret: DPT", "4.97 (LinUCB 3.92, TS 18.30)", "linear"),
        Row("Regret: Algorithm Distillation", "", "linear_distillation"),
        Row("Regret: reward prediction", "", "linear_rewards"),
        Row("Regret: reward prediction, greedy", "", "linear_rewards", "greedy"),
        _gap(
            "Offline suboptimality: DPT",
            "0.0031 (regression 0.0042, TS 0.0186)",
            "linear",
            "thompson_paper",
            200,
        ),
    ],
    "contextual": [Row("Regret", "", "contextual")],
    "share": [
        Row("a\\* labels, 0% Thompson", "24.56", "share_0_optimal"),
        Row("a\\* labels, 10% Thompson", "12.99", "share_10_optimal"),
        Row("a\\* labels, 50% Thompson", "11.09", "share_50_optimal"),
        Row("a\\* labels, 100% Thompson", "11.05 (TS 10.53)", "bandit_optimal"),
        *(Row(f"Posterior labels, {p}% Thompson", "", f"share_{p}") for p in SHARES),
        *(Row(f"The same, {p}%: KL", "", f"share_{p}", statistic=("kl",)) for p in SHARES),
    ],
    "dark_room": [
        _offline("Offline, random", "61.5 ± 4.2", "dark_room", "uniform_pairs"),
        _offline("Offline, expert", "87.0 ± 1.0", "dark_room", "expert"),
        Row(
            "Online, episode 40, one episode of context",
            "75.1 ± 7.4",
            "dark_room",
            "one_episode",
            LAST,
        ),
        Row("Online, episode 40, whole history", "", "dark_room", statistic=LAST),
    ],
    "no_oracle": [
        *_room("DPT", "dark_room_learner", "49.2 ± 3.6", "85.0 ± 0.6", "76.0 ± 6.0"),
        *_room(
            "Algorithm Distillation",
            "dark_room_distillation",
            "17.8 ± 1.6",
            "80.7 ± 0.9",
            "68.0 ± 4.5",
        ),
    ],
    "permuted": [
        _offline("Offline, random", "83", "permuted", "uniform_pairs"),
        Row("Online, episode 40", "80.5", "permuted", statistic=LAST),
    ],
    "stitching": [
        _offline("Offline, from the two runs", "a picture", "stitching", "two_runs", 2)
    ],
    "key_to_door": [Row("Online, episode 20", "stalls at 1", "key_to_door", statistic=LAST)],
    "images": _room("DPT", "four_boxes", "32.1 ± 1.8", "34.2 ± 1.6", "41.2 ± 1.8"),
    "river": [
        _shift("As trained", "", "as trained", "river"),
        _shift("200 episodes", "", "episodes=200", "river"),
        _shift("Advancing U[0.1, 0.5]", "", "drag=0.2", "river"),
        _shift("Downstream pays U[0.2, 0.4]", "", "lure=0.2", "river"),
    ],
    "ablation": [
        Row("Bandit: `transitions`, posterior labels, Muon, Thompson data", "", "share_100"),
        Row("Bandit: `tally` encoding", "", "bandit_tally"),
        Row("Bandit: a\\* labels", "", "bandit_optimal"),
        Row("Bandit: AdamW", "", "bandit_adamw"),
        Row("Bandit: half random data", "", "share_50"),
        Row("River: `tally`, three collectors, ξ", "", "river_short"),
        Row("River: `transitions` encoding", "", "river_transitions"),
        Row("River: random data alone", "", "river_one_collector"),
        Row("River: no ξ", "", "river_no_xi"),
    ],
}

# The figures that each section shows: experiment, evaluation and name.
FIGURES = {
    "bandit": [("bandit", "shift", "shift"), ("bandit", "offline", "offline")],
    "dark_room": [("dark_room", "online", "returns")],
    "key_to_door": [("key_to_door", "online", "returns")],
}
