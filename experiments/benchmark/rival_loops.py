"""Other libraries' agents on one task after another, in an interpreter that has them.

It reads a job as JSON, and prints the seconds and each task's total reward. None of our code is
imported. The tasks' own simulation costs as little as it can.
"""

import bisect
import importlib.util
import json
import random
import sys
import time
from itertools import accumulate


def mabwiser(rule, means, steps):
    from mabwiser.mab import MAB, LearningPolicy

    policies = {
        "ucb1": LearningPolicy.UCB1(alpha=1),
        "thompson": LearningPolicy.ThompsonSampling(),
    }
    agent = MAB(list(range(len(means))), policies[rule], seed=random.getrandbits(31))
    # Its UCB1 would never pull an arm that it has not been shown.
    arms = agent.arms if rule == "ucb1" else [random.choice(agent.arms)]
    rewards = [int(random.random() < means[arm]) for arm in arms]
    agent.fit(list(arms), rewards)
    while len(rewards) < steps:
        arm = agent.predict()
        rewards.append(int(random.random() < means[arm]))
        agent.partial_fit([arm], rewards[-1:])
    return sum(rewards)


def smpybandits(rule, means, steps):
    from SMPyBandits.Policies import UCB, BayesUCB, Thompson, klUCB

    policies = {"ucb1": UCB, "thompson": Thompson, "kl_ucb": klUCB, "bayes_ucb": BayesUCB}
    agent, total = policies[rule](len(means)), 0
    agent.startGame()
    for _ in range(steps):
        arm = agent.choice()
        agent.getReward(arm, reward := int(random.random() < means[arm]))
        total += reward
    return total


def rlberry(rule, mdp, steps):
    import gymnasium
    from rlberry_scool.agents import QLAgent

    transitions, means = mdp
    totals = [[list(accumulate(row[:-1])) for row in rows] for rows in transitions]

    class Task(gymnasium.Env):
        observation_space = gymnasium.spaces.Discrete(len(means))
        action_space = gymnasium.spaces.Discrete(len(means[0]))

        def reset(self, seed=None, options=None):
            self.state = self.total = 0
            return 0, {}

        def step(self, action):
            reward = random.gauss(means[self.state][action], 1)
            self.state = bisect.bisect(totals[self.state][action], random.random())
            self.total += reward
            return self.state, reward, False, False, {}

    task, seed = Task(), random.getrandbits(31)
    agent = QLAgent(task, 0.95, 0.1, "epsilon", 0.1, copy_env=False, seeder=seed)
    agent.set_writer(None)
    agent.fit(steps)
    return task.total


LIBRARIES = {
    "MABWiser": ("mabwiser", mabwiser),
    "SMPyBandits": ("SMPyBandits", smpybandits),
    "rlberry": ("rlberry_scool", rlberry),
}

if __name__ == "__main__":
    library, rule, tasks, steps = json.load(sys.stdin)
    module, play = LIBRARIES[library]
    timed = None
    if importlib.util.find_spec(module):
        import numpy as np

        random.seed(0)
        np.random.seed(0)  # noqa: NPY002 - SMPyBandits draws from it.
        play(rule, tasks[0], steps)
        start = time.perf_counter()
        rewards = [play(rule, task, steps) for task in tasks]
        timed = time.perf_counter() - start, rewards
    print(f"\n{json.dumps(timed)}")
