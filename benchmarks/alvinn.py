"""ALVINN's figures: accuracy on new snapshots, and closed-loop driving on new roads.

python benchmarks/alvinn.py [--seeds N]
"""

import argparse
import time

import numpy as np
from sklearn.linear_model import RidgeCV

from neurolet.classics import alvinn
from neurolet.classics.alvinn.driver import retina
from neurolet.classics.alvinn.snapshots import TRAINING, random_stream, take_snapshots


class Straight(alvinn.Driver):
    """Never steers: shows how much of the score comes free."""

    def __init__(self):
        pass

    def look(self, camera, ranges, previous=None):
        return np.zeros(len(camera))

    def decide(self, outputs):
        return outputs


class Linear(Straight):
    """Ridge regression on the faithful network's 1,200 snapshots."""

    def __init__(self):
        seen = take_snapshots(1200, random_stream(TRAINING, 0))
        self.model = RidgeCV(np.logspace(-1, 4)).fit(
            retina(seen.camera, seen.ranges), seen.curvature
        )

    def look(self, camera, ranges, previous=None):
        return self.model.predict(retina(camera, ranges))


def report(name, driver, seed):
    journey = alvinn.drive(driver, 10, random_state=seed)
    print(f"{name}: {driver.score(random_state=seed):.1%} within two units; {journey.summary()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    n_seeds = parser.parse_args().seeds
    report("straight on", Straight(), 0)
    report("linear", Linear(), 0)
    for name, train in ("faithful", alvinn.train_faithful), ("default", alvinn.train):
        for seed in range(n_seeds):
            start = time.process_time()
            driver = alvinn.Driver(train(random_state=seed))
            report(f"{name}, seed {seed}, {time.process_time() - start:.1f} CPU s", driver, seed)


if __name__ == "__main__":
    main()
