"""From flags to an estimator."""

import functools
from typing import Any

import attrs

import quantour as qt
from quantour.cli.flags import Goal, levels, literal
from quantour.files.header import find_column
from quantour.files.settings import Roles
from quantour.registry import lookup

WRAPPERS = {
    "conformal": "Every --method is calibrated already, so name the one to calibrate.",
    "transformed": "Name the method to transform, and give --transform log, say.",
    "around": "Name the columns of your own model's predictions with --predictions.",
    "online": "Give --online, with any method or with --predictions alone.",
    "band": "Give --band, with any method that has a density.",
}


def build(
    goal: Goal,
    roles: Roles,
    method: str | None = None,
    weighting: str | None = None,
    transform: str | None = None,
    **parts: Any,
) -> qt.Estimator:
    """Return the estimator that the flags describe; `parts` holds registered names by setting."""
    parts = {setting: names for setting, names in parts.items() if names}
    default = not (parts or method or weighting or transform)
    model = _method(method, weighting, parts, levels(goal.level))
    if transform is not None and roles.predictions:
        if qt.name_of(model) != "superlevel":
            raise ValueError("With --predictions, only superlevel sets take a --transform.")
        model.set_params(transform=literal(transform))
    elif transform is not None:
        model = _wrap("transformed", model, transform=literal(transform))
    if roles.predictions:
        model = _wrap("around", model, predictor=roles.predictions)
        if goal.online and default:
            model.set_params(estimator=None, level=levels(goal.level))
    # A box is a band already.
    if goal.sides or goal.of or (goal.band and method != "box"):
        model = _wrap("band", model, sides=_sides(goal.sides, roles.y), of=_of(goal.of, roles.y))
    if goal.online and goal.confidence is not None:
        raise ValueError("--confidence needs independent rows, so it cannot go with --online.")
    if goal.online:
        return _wrap("online", model, delay="auto" if goal.delay is None else goal.delay)
    if goal.delay not in (None, 1):
        raise ValueError("--delay is for rows in time order; give --online too.")
    if goal.confidence is not None and not goal.calibrate:
        raise ValueError("--confidence comes from calibration, so leave out --no-calibrate.")
    return qt.Conformal(model, confidence=goal.confidence) if goal.calibrate else model


def _method(
    name: str | None, weighting: str | None, parts: dict[str, Any], level: float | list[float]
) -> qt.Estimator:
    """Return the named estimator with these parts. A wrapper hands on those that it lacks."""
    if name in WRAPPERS:
        raise ValueError(WRAPPERS[name])
    local = name == "local" or weighting is not None
    if name is None or name == "local":
        name = "elliptical" if "density" not in parts and (parts or local) else "superlevel"
    model = qt.resolve(name, qt.Estimator).set_params(level=level)
    parts = {"density": "stacked"} | parts if name == "superlevel" else parts
    others = {key: names for key, names in parts.items() if key not in model.get_params(False)}
    for key in parts.keys() - others.keys():
        read, names = functools.partial(_part, key.removesuffix("s")), parts[key]
        model.set_params(**{key: list(map(read, names)) if key == "constraints" else read(names)})
    if isinstance(model, qt.Wrapper):
        inner = qt.resolve(model.estimator, qt.Estimator)
        fits = others.keys() <= inner.get_params().keys()
        if others or weighting:
            inner = _method(qt.name_of(inner) if fits else None, weighting, others, level)
        return model.set_params(estimator=inner)
    if others:
        raise ValueError(f"--{min(others)} does not apply to the method {name!r}.")
    model = _wrap("local", model) if local else model
    return model.set_params(weighting=_part("weighting", weighting)) if weighting else model


def _wrap(name: str, model: qt.Estimator, **settings: Any) -> qt.Estimator:
    return qt.resolve(name, qt.Estimator).set_params(estimator=model, **settings)


def _sides(given: list[str], responses: list[str]) -> dict[str, str]:
    """Read ``upper,A=both``: a side alone is that of every response which is not named."""
    sides: dict[str, str] = {}
    for name, _, side in (item.rpartition("=") for item in given):
        found = find_column(responses, name)
        if name and not found:
            raise ValueError(f"--sides {name}={side}: the responses are {responses}.")
        sides = (
            sides | {responses[found[0]]: side} if name else dict.fromkeys(responses, side) | sides
        )
    return sides


def _of(given: list[str], responses: list[str]) -> str | dict[str, float] | None:
    """Read ``sum``, or weights such as ``A=2,B=-1``."""
    if len(given) < 2 and "=" not in "".join(given):
        return next(iter(given), None)
    weights = {}
    for name, _, weight in (item.rpartition("=") for item in given):
        if not (found := find_column(responses, name)) or not isinstance(
            literal(weight), int | float
        ):
            raise ValueError(
                f"--of takes weights such as {responses[0]}=2, for any of {responses}."
            )
        weights[responses[found[0]]] = float(weight)
    return weights


def _part(kind: str, text: str) -> Any:
    """Return a name that is known, or the part that NAME=VALUE or NAME=VALUE,VALUE makes."""
    name, sign, argument = text.partition("=")
    if text == "auto":
        return text
    cls: Any = lookup(kind, name)
    try:
        part = cls(literal(f"[{argument}]" if "," in argument else argument)) if sign else cls()
    except (TypeError, ValueError) as error:
        advice = f"cannot be made: {error}" if sign else f"needs a value, as in {name}=1,2."
        raise ValueError(f"The {kind} {text!r} {advice}") from None
    return part if sign else name


def by_name(name: str, goal: Goal, roles: Roles) -> qt.Estimator:
    """Return the method that the name of an estimator, a density or a weighting stands for."""
    kinds = {"weighting": "weighting", "density": "density", "estimator": "method"}
    flags = {part.name: flag for kind, flag in kinds.items() for part in qt.components(kind)}
    if name == "online":
        return build(attrs.evolve(goal, online=True), roles)
    if name not in flags:
        known = ", ".join(sorted(flags.keys() - WRAPPERS))
        raise ValueError(f"There is no method named {name!r}. The known ones are: {known}.")
    return build(goal, roles, **{flags[name]: name})


def owners_of(model: qt.Estimator, key: str) -> list[qt.Estimator]:
    """Return the layers that have a setting, such as ``weighting.k``, the outermost first."""
    name = key.replace(".", "__").partition("__")[0]
    return [layer for layer in layers_of(model) if name in layer.get_params(False)]


def configure(model: qt.Estimator, settings: dict[str, str], seed: int | None) -> qt.Estimator:
    """Seed every estimator if asked, and give each setting to the outermost one that has it."""
    if seed is not None:
        seeds = [key for key in model.get_params() if key.rpartition("__")[2] == "random_state"]
        model.set_params(**dict.fromkeys(seeds, qt.check_count(seed, "--seed", least=0)))
    layers = layers_of(model)
    for key, text in settings.items():
        path, owners = key.replace(".", "__"), owners_of(model, key)
        if not owners:
            known = {name for layer in layers for name in layer.get_params(False)} - {"estimator"}
            raise ValueError(f"--set {key}: the method's settings are {', '.join(sorted(known))}.")
        try:
            owners[0].set_params(**{path: literal(text)})
        except (AttributeError, TypeError) as error:
            raise ValueError(f"--set {key}={text} cannot be applied: {error}.") from None
    return model


def allow_rows(model: qt.Estimator, keep_rows: bool) -> qt.Estimator:
    """Tell each density that may hold training rows whether it is allowed to."""
    for layer in layers_of(model):
        given = layer.get_params(deep=False).get("density")
        if given is not None and hasattr(density := qt.resolve(given, qt.Density), "keep_rows"):
            # A density that is given by name takes the estimator's seed.
            seed = {"random_state": None} if isinstance(given, str) else {}
            layer.set_params(density=density.with_params(keep_rows=keep_rows, **seed))
    return model


def layers_of(model: Any) -> list[qt.Estimator]:
    """Return an estimator and those that it wraps, the outermost first."""
    inner = getattr(model, "estimator", None)
    return [model, *layers_of(inner)] if isinstance(model, qt.Estimator) else []
