"""Input past a stated limit is refused before any large allocation or long computation."""

import subprocess
import sys

import pytest

PROGRAM = """
import resource
import numpy as np
import pytest
import quantour as qt
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(0)
Y = rng.normal(size=(3000, 60))
wide = qt.SuperlevelQuantile(density=qt.EMMixture(1), level_set="grid", transform=None)
wide.fit(Y[:, :9])
checks_loss = [qt.EllipticalQuantile(), qt.LocalQuantile(), qt.Conformal(qt.EllipticalQuantile())]
everything = [*checks_loss, qt.BoxQuantile(), qt.DirectionalQuantile(), qt.ConditionalQuantile()]
everything.append(qt.SuperlevelQuantile())
many = rng.normal(size=(100_000, 2))

# One more gigabyte and twenty more seconds; any of these fits would need far more.
with open("/proc/self/statm") as pages:
    memory = int(pages.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
seconds = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + 20
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

for model in checks_loss:
    with pytest.raises(ValueError, match="limit for an ellipsoid is 50"):
        model.fit(Y[:, 0], Y[:, 1:])
with pytest.raises(ValueError, match="limit for an ellipsoid is 3000"):
    qt.EllipticalQuantile().fit(Y[:, 20:], Y[:, :50] ** 3)
for model in everything:
    with pytest.raises(ValueError, match="limit is 2000"):
        model.fit(np.broadcast_to(0.0, (100_000, 5000)), many)
steps = rng.normal(size=(2000, 672))
for model in (
    *(*checks_loss, *everything[-3:], qt.Conformal(qt.Band(qt.SuperlevelQuantile()))),
    *(qt.Online(qt.Around()), qt.Around(RandomForestRegressor())),
    qt.Conformal(make_pipeline(StandardScaler(), qt.SuperlevelQuantile())),
):
    with pytest.raises(ValueError, match="Y has 672 .* limit"):
        model.fit(steps + rng.normal(size=steps.shape), steps)
with pytest.raises(ValueError, match="5e7|50,000,000"):
    wide.predict_region()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps use Linux's resource limits")
def test_limits_are_refused_under_a_cap_on_memory_and_time():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
