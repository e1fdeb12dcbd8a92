"""How often the 95% interval over seeds holds the true mean, in simulated experiments."""

import numpy as np

from runjax.statistics import half_interval, mean_interval

EXPERIMENTS = 1000
MOST = 20  # points in a game


def main() -> None:
    rng = np.random.default_rng(1)
    scores = {
        "bell-shaped": (lambda shape: MOST * rng.beta(20, 20, shape), MOST / 2),
        "skewed": (lambda shape: MOST * rng.beta(1, 9, shape), MOST / 10),
        "two levels": (lambda shape: 19 * (rng.random(shape) < 0.3) + rng.random(shape), 6.2),
    }
    for name, (draw, truth) in scores.items():
        for games, seeds in ((1, 3), (1, 5), (1, 20), (9, 3)):
            drawn = draw((EXPERIMENTS, games, seeds))
            low, high = np.array([mean_interval(each, 0, MOST) for each in drawn]).T
            by_seed = drawn.mean(axis=1)
            student = [abs(each.mean() - truth) <= half_interval(each) for each in by_seed]
            covered, width = np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / MOST
            figures = f"{covered:.1%}, {width:.0%} wide; Student {np.mean(student):.0%}"
            print(f"{name}, {games} games, {seeds} seeds: {figures}")


if __name__ == "__main__":
    main()
