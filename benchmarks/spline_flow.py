"""The peer of benchmarks.flows: zuko's conditional spline flow, calibrated by split conformal.

    python spline_flow.py SPLIT.npz

It needs torch and zuko but not quantour, and prints one line of JSON for each way to calibrate.
"""

import copy
import json
import math
import sys
import time

import numpy as np
import torch
import zuko

LEVEL, PATIENCE, BATCH = 0.9, 15, 256
# Draws that rank an outcome within its row, and that measure a region.
RANKING, MEASURING = 100, 1000


class Flow:
    """A flow for standardised responses, or for their logarithms, stopped early."""

    def __init__(self, X, Y, logged):
        self.logged, self.shift = logged, 1e-3 * Y.median(dim=0).values
        Z = self.scale(Y)
        self.moments = X.mean(0), X.std(0).clamp(min=1e-12), Z.mean(0), Z.std(0)
        torch.manual_seed(0)
        self.net = zuko.flows.NSF(Y.shape[1], X.shape[1], transforms=3, hidden_features=(64, 64))
        optimiser, cut = torch.optim.Adam(self.net.parameters(), 2e-3), len(Y) * 4 // 5
        self.score, best, stale = -math.inf, None, 0
        while stale < PATIENCE:
            for rows in torch.randperm(cut).split(BATCH):
                optimiser.zero_grad()
                (-self.log_density(X[rows], Y[rows]).mean()).backward()
                optimiser.step()
            with torch.no_grad():
                score, stale = self.log_density(X[cut:], Y[cut:]).mean().item(), stale + 1
            if score > self.score:
                self.score, best, stale = score, copy.deepcopy(self.net.state_dict()), 0
        self.net.load_state_dict(best)

    def scale(self, Y):
        return torch.where(self.logged, (Y + self.shift).clamp(min=1e-30).log(), Y)

    def log_density(self, X, Y):
        Z = self.scale(Y)
        return self._at(X).log_prob((Z - self.moments[2]) / self.moments[3]) - self._stretch(Z)

    def log_density_of_draws(self, X, size):
        white, logs = self._at(X).rsample_and_log_prob((size,))
        return logs - self._stretch(white * self.moments[3] + self.moments[2])

    def _at(self, X):
        return self.net((X - self.moments[0]) / self.moments[1])

    def _stretch(self, Z):
        return (Z * self.logged).sum(dim=-1) + self.moments[3].log().sum()


def main():
    torch.set_num_threads(1)
    split = {name: torch.tensor(array).float() for name, array in np.load(sys.argv[1]).items()}
    X, Y, start = split["X_train"], split["Y_train"], time.process_time()
    positive = (Y >= 0).all(dim=0)
    options = [positive & False, positive][: 1 + bool(positive.any())]
    flow = max((Flow(X, Y, logged) for logged in options), key=lambda flow: flow.score)
    training = time.process_time() - start
    torch.set_grad_enabled(False)

    def density(X, Y):
        return -flow.log_density(X, Y)

    def rank(X, Y):
        higher = flow.log_density_of_draws(X, RANKING) > flow.log_density(X, Y)
        return (higher.sum(dim=0) + torch.rand(len(X))) / (RANKING + 1)

    X, Y = split["X_test"], split["Y_test"]
    logs = torch.cat([flow.log_density_of_draws(rows, MEASURING) for rows in X.split(20)], dim=1)
    ranks = logs.argsort(dim=0, descending=True).argsort(dim=0) / MEASURING
    for name, score, drawn in ("one threshold", density, -logs), ("even coverage", rank, ranks):
        start = time.process_time()
        held_out = score(split["X_calibration"], split["Y_calibration"]).sort().values
        threshold = held_out[math.ceil(LEVEL * (len(held_out) + 1)) - 1]
        fit = training + time.process_time() - start
        start = time.process_time()
        inside = score(X, Y) <= threshold
        test = (time.process_time() - start) / len(X)
        sizes = torch.where(drawn <= threshold, -logs, -math.inf).logsumexp(dim=0)
        found = {"method": f"spline flow, {name}", "fit": fit, "test": test}
        found["log_volumes"] = (sizes - math.log(MEASURING)).tolist()
        print(json.dumps(found | {"coverage": inside.float().mean().item()}))


if __name__ == "__main__":
    main()
