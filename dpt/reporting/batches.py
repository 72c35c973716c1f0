"""The remarks under a comparison in batches."""

import math

from dpt.evaluation.summary import Summary, reference_of


def batch_notes(summary: Summary) -> list[str]:
    agents = summary["agents"]
    about = summary["batches"]
    task = summary["task"]
    prior = about["prior"]
    has_gain = any("gain" in agent for agent in agents.values())
    aim = "the best arm at the end" if task["aim"] == "best" else "the most reward in the test"
    scale = "log-odds" if prior["is_binary"] else "standard deviations of an outcome"
    lines = [
        f"The aim is {aim}. Arms are treated as interchangeable. A DPT chooses one pull at a "
        "time, so it has no row.",
        "Regret is the reward lost to the best arm. The pick is the arm that an agent believes "
        "best at the end, and its gap is what that would then lose on each pull.",
    ]
    if task["family"] == "past_experiments":
        lines += [
            f"Each test's score is its mean over {about['repeats']:,} runs. They take its "
            "observed means as the truth, which exaggerates the gaps between arms."
        ]
    if has_gain:
        lines += [
            "Gain needs no such model. It is the reward over an even split's, on a test's real "
            "outcomes, drawn without replacement for as many pulls as its smallest arm had."
        ]
    if reference_of(summary) in agents:
        lines += [f'"Minus {reference_of(summary)}" is paired by task.']
    lines += [
        f"The fitted prior, in {scale}: a test's level is {prior['level']:.3g} ± "
        f"{math.hypot(prior['level_sd'], prior['slope']):.2g}, and its arms' spread is "
        f"{prior['spread']:.2g}, times or divided by {math.exp(prior['spread_sd']):.2g}."
    ]
    for name, check in about["check"].items():
        verdict = "unlike" if check["p"] < 0.01 else "like"
        lines += [
            f"{name}: simulated tests are {verdict} the held-out ones (medians "
            f"{check['simulated'][49]:.3g} and {check['held_out'][49]:.3g}; "
            f"Kolmogorov–Smirnov p = {check['p']:.2g})."
        ]
    return lines
