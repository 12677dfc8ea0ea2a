"""Does the default still learn with one textbook value in it, and no other change?"""

import tempfile

from ddpg_lab import Run, evaluate, load_settings, train

CHANGES = [{"action_layer": 1}, {"critic_lr": 1e-4}, {"tau": 0.001}, {"noise": "pink"}]
EPISODES, SEEDS = 30, (0, 1, 2)


def noise_free(**changes: object) -> float:
    """The last actor's score, after training with these settings."""
    with tempfile.TemporaryDirectory() as folder:
        list(train(run := Run.new(load_settings(out=folder, **changes))))
        return evaluate(run, arms=200).score


if __name__ == "__main__":
    for change in CHANGES:
        scores = [noise_free(episodes=EPISODES, seed=seed, **change) for seed in SEEDS]
        print(change, *(f"{score:.2f}" for score in scores), flush=True)
