"""Lagrange multipliers in the user's units."""

import numpy as np

import quantour as qt
from quantour_plugins.estimators.elliptical.equalities import Equalities
from quantour_plugins.estimators.elliptical.frame import Frame, triangle


def multipliers(frame: Frame, fits: qt.Fits, A: qt.Array) -> dict[str, object]:
    """Return each constraint's multipliers, with a level axis, for a global fit's (L, m, m) `A`."""
    system, m = frame.system, len(frame.center)
    found: dict[str, list[qt.Array]] = {}
    # By homogeneity the normalisation carries the whole objective, less the constants' share.
    carried = frame.scale * fits.objective[:, 0]
    if system.cones:
        duals = _remaining_duals(frame, fits)
        carried = carried + sum(
            (dual * cone.constant).reshape(len(A), -1).sum(axis=1) for cone, dual in duals.items()
        )
        values = {cone: -dual if cone.cone is qt.Zero else dual for cone, dual in duals.items()}
        values |= _equality_duals(frame, fits, A, carried, duals)
        for cone in system.cones:
            found.setdefault(cone.source, []).append(values[cone])
    # C4 implies the others, and those are one set, so one of them binds and the rest are idle.
    binding = max(system.normalisations, key=lambda name: system.normalisations[name] == "c4")
    for name, form in system.normalisations.items():
        share = (name == binding) / (1 if form == "c2" else m)
        found.setdefault(name, []).append(share * carried.clip(0))
    return {name: parts[0] if len(parts) == 1 else tuple(parts) for name, parts in found.items()}


def _remaining_duals(frame: Frame, fits: qt.Fits) -> dict[qt.AffineCone, qt.Array]:
    duals, first = {}, 0
    for cone, scales in zip(Equalities.of(frame.system).remaining, frame.cone_scales, strict=True):
        working = fits.cone_duals[:, 0, first : first + scales.size]
        duals[cone] = frame.scale * working.reshape(-1, *scales.shape) / scales
        first += scales.size
    return duals


def _equality_duals(
    frame: Frame,
    fits: qt.Fits,
    A: qt.Array,
    carried: qt.Vector,
    duals: dict[qt.AffineCone, qt.Array],
) -> dict[qt.AffineCone, qt.Array]:
    """Find the multipliers that balance what the others leave of the loss's gradient."""
    equalities, m = Equalities.of(frame.system), len(frame.center)
    if not equalities.solved:
        return {}
    rows, columns, counts = triangle(m)
    inverse, gradient = np.linalg.inv(frame.transform), fits.gradient[:, 0]
    first = gradient[:, len(rows) : len(rows) + m] @ inverse.T
    shift = first[:, :, None] * frame.center
    second = inverse @ frame.system.symmetric(gradient) @ inverse.T + shift + shift.mT
    normal = np.linalg.inv(A)
    if frame.space.metric is not None:
        normal = normal @ normal
    second -= normal * carried[:, None, None] / m
    imbalance = np.column_stack([second[:, rows, columns] * counts, first])
    for cone, dual in duals.items():
        imbalance -= dual.reshape(len(A), -1) @ cone.matrix[:, : imbalance.shape[1]]
    return dict(zip(equalities.solved, equalities.multipliers(imbalance), strict=True))
