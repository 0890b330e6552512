"""Race quantour against its peers, one thread each: python -m benchmarks

It takes about a minute. The races against R need its packages quantreg and bayesm.
"""

import shutil

import quantour as qt
from benchmarks import elliptical, gibbs, local, superlevel
from benchmarks.timing import one_thread, print_table, side_by_side

RACES = [
    ("CVXPY", elliptical.against_cvxpy),
    ("CVXPY", local.figure5),
    ("R's quantreg", elliptical.against_quantreg),
    ("R's bayesm", gibbs.against_bayesm),
    ("NumPy", superlevel.against_numpy),
]


def rows():
    for peer, race in RACES:
        if peer.startswith("R's") and not shutil.which("Rscript"):
            yield "skipped, as R is not installed", peer, "", "", ""
            continue
        for task, ours, theirs in race():
            yield task, peer, *side_by_side(ours, theirs)


if __name__ == "__main__":
    with one_thread(), qt.ignore_extrapolation():
        print_table(["Task", "Peer", "quantour", "Peer's time", "Ratio"], rows())
