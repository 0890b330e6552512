"""How long a new process takes with an empty cache of compiled code, and with a full one.

    python -m benchmarks.first_use [--python OTHER/bin/python]

Times are processor time on one thread, and include the imports.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from benchmarks.timing import print_table

PROGRAMS = {
    "The README's example": """
penguins = qt.datasets.penguins()
X, Y = penguins[["body_mass_g", "sex"]], penguins[["bill_length_mm", "bill_depth_mm"]]
model = qt.Conformal(estimator=qt.SuperlevelQuantile(level=0.9, density="stacked")).fit(X, Y)
regions = model.predict_region(X[:2])
regions.contains(Y[:2]), regions.volume(), regions[0].plot(Y)
""",
    "An ellipse, 500 rows": """
Y = np.random.default_rng(0).normal(size=(500, 2))
region = qt.EllipticalQuantile().fit(Y).predict_region()
region.contains(Y), region.volume()
""",
}


def first_and_later(python, program):
    """Return the seconds of two processes that share a new cache."""
    code = f"import time, numpy as np, quantour as qt\n{program}\nprint(time.process_time())"
    settings = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg"}
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | settings | {"NUMBA_CACHE_DIR": cache}
        command = [python, "-P", "-c", code]
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", help="another installation's interpreter, to compare with")
    other = parser.parse_args().python

    def row(name, program):
        ours = first_and_later(sys.executable, program)
        if other is None:
            return name, *(f"{seconds:.1f} s" for seconds in ours)
        pairs = zip(ours, first_and_later(other, program), strict=True)
        return name, *(f"{seconds:.1f} s ({theirs / seconds:.1f}×)" for seconds, theirs in pairs)

    print_table(["Program", "First time", "Later"], (row(*item) for item in PROGRAMS.items()))


if __name__ == "__main__":
    main()
