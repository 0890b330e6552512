"""The distilled density."""

import math
from typing import Any

import attrs
import numpy as np

import quantour as qt
from quantour.mixtures import MixtureDensity, RowMixtures, has_many_responses
from quantour.predictive import Predictive
from quantour_plugins.densities.distilled.contours import KNOTS, LearntContours, Readout
from quantour_plugins.densities.distilled.invention import invent
from quantour_plugins.densities.distilled.student import Student
from quantour_plugins.densities.sample_density import SampleDensity

# The teacher is asked at this many rows times √n, within limits, as its own fit grows about so.
INVENTED, INVENTED_LIMITS, DRAWS = 400, (3000, 120_000), 16
READOUT_ROWS, STRAYS, STRAY = 4000, 0.25, 0.7
ROWS_A_TASK = 1024


@attrs.frozen(eq=False, slots=False)
class DistilledDensity(SampleDensity, MixtureDensity):
    """One small mixture network that imitates any density, and knows its own thresholds.

    The teacher is fitted, draws responses at invented covariates, and is then dropped. So the model
    holds no training row, answers many times faster, and can be exported. With many responses, a
    teacher that holds no rows is kept in its place: the stack's is a single t already.

    Parameters
    ----------
    teacher : str or Density
    n_components : int
    width : int
        Units in each hidden layer, rounded up to a multiple of 16.
    effort : float
        Multiplies the invented rows and the training. More helps where the teacher has fine detail.
    random_state, n_jobs
        Also handed to a teacher that is given by name.

    Attributes
    ----------
    divergence_ : float
        The teacher's mean log density less the student's, at fresh draws of the teacher.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (400, 1))
    >>> Y = X + 0.1 * rng.standard_normal((400, 2))
    >>> model = qt.SuperlevelQuantile(density=DistilledDensity(teacher="em")).fit(X, Y)
    >>> model.predict_region([[1], [1]]).contains([[1, 1], [1, 0]])
    array([ True, False])
    """

    teacher: str | qt.Density = "stacked"
    n_components: int = 12
    width: int = 96
    effort: float = 1.0
    random_state: int | None = 0
    n_jobs: int | None = None
    student_: Student = qt.learnt()
    readout_: Readout | None = qt.learnt()
    divergence_: float = qt.learnt()
    state_shapes = "student_: p m, readout_: m"

    def fit_sample(self, sample: qt.Sample) -> Any:
        from threadpoolctl import threadpool_limits

        shape = (
            qt.check_count(self.n_components, "n_components"),
            qt.check_count(self.width, "width"),
        )
        if not (isinstance(self.effort, int | float) and 0 < self.effort < np.inf):
            raise ValueError(f"effort must be a positive number; got {self.effort!r}.")
        seed = qt.check_seed(self.random_state)
        teacher = qt.Density.seeded(self.teacher, seed, self.n_jobs).fit_sample(sample)
        rng = qt.random_stream(seed, 5)
        if has_many_responses(sample.Y) and not teacher.holds_rows:
            return teacher
        size = self.effort * np.clip(INVENTED * math.sqrt(len(sample.Y)), *INVENTED_LIMITS)
        with threadpool_limits(1, "blas"):
            X = invent(sample, ROWS_A_TASK + math.ceil(size), rng)
            parts = qt.batches(len(X), budget=ROWS_A_TASK)
            checks, *draws = qt.parallel_map(
                lambda task: teacher.sample(X[task[0]], DRAWS, task[1]),
                zip(parts, rng.spawn(len(parts)), strict=True),
                self.n_jobs,
            )
            student = Student.fit(X[ROWS_A_TASK:], np.concatenate(draws), *shape, rng)
        logs = student.at(X[parts[0]]).log_density(checks.T).T
        divergence = float(np.mean(teacher.log_density(X[parts[0]], checks) - logs))
        return attrs.evolve(self, student_=student, readout_=None, divergence_=divergence)

    def components(self, X: qt.Matrix) -> RowMixtures:
        return self.student_.at(X).mixtures()

    def with_shortcut(self, predictive: Predictive, sample: qt.Sample) -> qt.Density:
        rng = qt.random_stream(qt.check_seed(self.random_state), 6)
        X = invent(sample, READOUT_ROWS, rng)
        # Some stray far from the data, so that the thresholds hold wherever the model is asked.
        strays = X[: round(STRAYS * len(X))]
        strays += (
            rng.exponential(STRAY, (len(strays), 1))
            * X.std(axis=0)
            * rng.laplace(size=strays.shape)
        )
        cutoffs, levels = np.tile(KNOTS[:, None], len(X)), 1 / (1 + np.exp(-KNOTS))
        sets = qt.SuperlevelSet(predictive, cutoffs, X, level=levels, n_rows=len(X))
        exact = np.stack([-sets.log_threshold, sets.log_volume()])
        readout = Readout(predictive.transform, predictive.limits)
        return attrs.evolve(self, readout_=readout.fit(self.student_.at(X), exact, rng))

    @property
    def shortcut(self) -> qt.Shortcut | None:
        return LearntContours(self.student_, self.readout_) if self.readout_ else None

    def summary(self) -> str:
        name = self.teacher if isinstance(self.teacher, str) else type(self.teacher).__name__
        lines = [f"taught by {name}, from which it diverges by {max(self.divergence_, 0):.2f} nats"]
        if self.readout_ and self.readout_.knows_volumes:
            lines.append(f"volumes are learnt, to about {self.readout_.volume_error:.0%}")
        elif self.readout_:
            lines.append("volumes are measured row by row, as they were not learnt well")
        return "\n".join(lines)

    @property
    def becomes_student(self) -> bool:
        return qt.resolve(self.teacher, qt.Density).becomes_student
