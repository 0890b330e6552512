"""Reading constraints as affine maps, by calling them on a basis."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from quantour import registry
from quantour.arrays import Array, Matrix, Vector
from quantour.inputs.settings import check_count
from quantour.interfaces import cones
from quantour.interfaces.constraint import Constraint
from quantour.interfaces.problem import AffineCone

NORMALISATIONS = (cones.UnitDeterminant, cones.UnitInverseTrace)


@attrs.frozen(eq=False, slots=False)
class ConstraintSystem:
    """Constraints as cones over the vector (upper triangle of A by rows, b, auxiliaries).

    Attributes
    ----------
    cones : tuple of AffineCone
        All but the normalisations, in the order written.
    normalisations : dict
        For each constraint that is one, its form: ``"c1"`` to ``"c4"``.
    """

    n_outputs: int
    n_auxiliary: int
    cones: tuple[AffineCone, ...]
    normalisations: dict[str, str]

    @classmethod
    def read(cls, constraints: Any, n_outputs: int) -> "ConstraintSystem":
        """Read one constraint or several, each a name or an instance; the default scale is C2."""
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        parts = tuple(registry.resolve(part, Constraint) for part in listed if part is not None)
        try:
            # Parts can be equal and yet differ, in a field that equality leaves out.
            return _read_cached(parts, tuple(map(_settings, parts)), n_outputs)
        except (TypeError, KeyError):  # The settings cannot be hashed, or are unknown.
            pass
        return _read(parts, n_outputs)

    def cones_on_b(self) -> list[AffineCone]:
        """Return the cones that involve b."""
        m = self.n_outputs
        return [cone for cone in self.cones if cone.matrix[:, m * (m + 1) // 2 :][:, :m].any()]

    def symmetric(self, triangles: Array) -> Array:
        """Turn (..., m(m+1)/2) upper triangles into (..., m, m) symmetric matrices."""
        return triangles[..., _triangle_positions(self.n_outputs)]


@functools.cache
def _triangle_positions(m: int) -> np.ndarray:
    positions = np.zeros((m, m), dtype=int)
    positions[np.triu_indices(m)] = np.arange(m * (m + 1) // 2)
    return np.maximum(positions, positions.T)


def _read(parts: Sequence[Constraint], m: int) -> ConstraintSystem:
    counts = [p.n_auxiliary(m) if callable(p.n_auxiliary) else p.n_auxiliary for p in parts]
    n_main, n_auxiliary = m * (m + 3) // 2, sum(check_count(k, "n_auxiliary", 0) for k in counts)
    found: list[AffineCone] = []
    normalisations: dict[str, str] = {}
    names = [registry.name_of(part) for part in parts]
    for i, part in enumerate(parts):
        name = f"{names[i]}_{names[: i + 1].count(names[i])}" if names[i] in names[:i] else names[i]
        own = np.r_[:n_main, n_main + sum(counts[:i]) + np.arange(counts[i])]
        for cone, slopes in _affine_maps(part, name, m, len(own)):
            if isinstance(cone, NORMALISATIONS):
                normalisations[name] = getattr(cone, "form", "c4")
                continue
            if not cone.value.size:
                continue
            matrix = np.zeros((cone.value.size, n_main + n_auxiliary))
            matrix[:, own] = slopes
            found.append(AffineCone(type(cone), matrix, cone.value, name))
    return ConstraintSystem(m, n_auxiliary, tuple(found), normalisations or {"c2": "c2"})


@functools.lru_cache(maxsize=16)
def _read_cached(parts: Sequence[Constraint], settings: Any, m: int) -> ConstraintSystem:
    return _read(parts, m)


def _settings(part: Constraint) -> tuple[Any, ...]:
    """Return the values of all fields; raise KeyError unless the part's own class is of attrs."""
    return tuple(getattr(part, field.name) for field in vars(type(part))["__attrs_attrs__"])


def _affine_maps(part: Constraint, name: str, m: int, size: int) -> list[tuple[cones.Cone, Matrix]]:
    """Return each cone at the origin, with its slopes; normalisations need none."""
    positions, n_triangle = _triangle_positions(m), m * (m + 1) // 2

    def call(point: Vector) -> list[cones.Cone]:
        b, auxiliary = np.split(point[n_triangle:].copy(), [m])
        with np.errstate(all="ignore"):
            try:
                found = part.cones(point[positions], b, *[auxiliary] * bool(part.n_auxiliary))
            except np.linalg.LinAlgError:
                raise not_affine from None
            except IndexError as error:
                raise ValueError(f"The constraint {name!r} does not fit {m} responses.") from error
        known = (cones.Zero, cones.Nonnegative, cones.SecondOrder, cones.PSD, *NORMALISATIONS)
        if not isinstance(found, list | tuple) or any(type(cone) not in known for cone in found):
            raise ValueError(f"The constraint {name!r} must return a list of cones; got {found!r}.")
        return list(found)

    not_affine = ValueError(f"The constraint {name!r} is not affine in A and b, as cones must be.")
    origin = call(np.zeros(size))
    probes = np.random.default_rng(0).normal(size=(4, size)) * [[1], [1], [1e3], [1e6]]
    probes[1] = -probes[0]
    needs_slopes = not all(isinstance(cone, NORMALISATIONS) for cone in origin)
    # A step of 1 would be lost in a large constant. Dividing by a power of 2 is exact.
    step = 2.0 ** np.frexp(max([1, *(np.abs(cone.value).max(initial=0) for cone in origin)]))[1]
    points = np.vstack([probes, step * np.eye(size)]) if needs_slopes else probes
    calls = [call(point) for point in points]
    layout = [(type(cone), cone.value.shape) for cone in origin]
    if any([(type(cone), cone.value.shape) for cone in found] != layout for found in calls):
        raise not_affine
    maps: list[tuple[cones.Cone, Matrix]] = []
    for i, cone in enumerate(origin):
        values = np.array([found[i].value for found in calls])
        if isinstance(cone, NORMALISATIONS):
            if not np.array_equal(values[:4], probes[:, positions]):
                raise ValueError(f"The constraint {name!r} must normalise A itself.")
            maps.append((cone, np.zeros((0, size))))
            continue
        if isinstance(cone, cones.PSD) and not _is_symmetric(values):
            raise ValueError(f"The constraint {name!r} gives PSD a matrix that is not symmetric.")
        with np.errstate(all="ignore"):
            changes = (values - cone.value).reshape(len(points), cone.value.size)
            slopes = changes[4:] / step
            noise = 1e-10 * np.abs(probes) @ (np.abs(slopes) + np.abs(cone.value).ravel() * 1e-4)
            if not (np.abs(probes @ slopes - changes[:4]) <= noise).all():
                raise not_affine
        maps.append((cone, slopes.T))
    return maps


def _is_symmetric(stack: Array) -> bool:
    square = stack.ndim == 3 and stack.shape[1] == stack.shape[2]
    return square and np.allclose(stack, stack.mT, equal_nan=True)
