"""From flags to an estimator."""

import functools
from typing import Any

from quantour import registry
from quantour.calibration import Conformal
from quantour.cli.flags import literal
from quantour.inputs.settings import check_count
from quantour.interfaces.density import Density
from quantour.interfaces.estimator import Estimator

KINDS = {"density": "density", "constraints": "constraint", "solver": "solver"}


def build(
    method: str | None,
    level: Any,
    weighting: str | None,
    parts: dict[str, Any],
    calibrate: bool,
    transform: str | None = None,
) -> Estimator:
    """Return the estimator that the flags describe; `parts` holds registered names by setting."""
    parts = {setting: names for setting, names in parts.items() if names}
    local = method == "local" or weighting is not None
    if method in (None, "local"):
        check_loss = "density" not in parts and (parts or local)
        method = "elliptical" if check_loss else "superlevel"
    if method == "conformal":
        raise ValueError("Every --method is calibrated already, so name the one to calibrate.")
    if method == "transformed":
        raise ValueError("Name the method to transform, and give --transform log, say.")
    if method == "superlevel":
        parts.setdefault("density", "stacked")
    model = registry.resolve(method, Estimator)
    for setting, names in parts.items():
        if setting not in model.get_params():
            raise ValueError(f"--{setting} does not apply to the method {method!r}.")
        read = functools.partial(_part, KINDS[setting])
        parts[setting] = list(map(read, names)) if isinstance(names, list) else read(names)
    model.set_params(level=level, **parts)
    if local:
        model = registry.resolve("local", Estimator).set_params(estimator=model)
    if weighting is not None:
        registry.lookup("weighting", weighting)
        model.set_params(weighting=weighting)
    if transform is not None:
        wrapper = registry.resolve("transformed", Estimator)
        model = wrapper.set_params(estimator=model, transform=literal(transform))
    return Conformal(estimator=model) if calibrate else model


def _part(kind: str, text: str) -> Any:
    """Return a name that is known, or the part that NAME=VALUE or NAME=VALUE,VALUE makes."""
    name, sign, argument = text.partition("=")
    if text == "auto":
        return text
    cls: Any = registry.lookup(kind, name)
    try:
        part = cls(literal(f"[{argument}]" if "," in argument else argument)) if sign else cls()
    except (TypeError, ValueError) as error:
        advice = f"cannot be made: {error}" if sign else f"needs a value, as in {name}=1,2."
        raise ValueError(f"The {kind} {text!r} {advice}") from None
    return part if sign else name


def by_name(name: str, level: Any, calibrate: bool) -> Estimator:
    """Return the method that the name of an estimator, a density or a weighting stands for."""
    kinds = {
        part.name: kind
        for kind in ("weighting", "density", "estimator")
        for part in registry.components(kind)
    }
    if name not in kinds:
        known = ", ".join(sorted(kinds.keys() - {"conformal", "transformed"}))
        raise ValueError(f"There is no method named {name!r}. The known ones are: {known}.")
    role = {kinds[name]: name}
    parts = {"density": role.get("density")}
    return build(role.get("estimator"), level, role.get("weighting"), parts, calibrate)


def configure(model: Estimator, settings: dict[str, str], seed: int) -> Estimator:
    """Seed every estimator, and give each setting to the outermost one that has it."""
    seeds = [key for key in model.get_params() if key.rpartition("__")[2] == "random_state"]
    model.set_params(**dict.fromkeys(seeds, check_count(seed, "--seed", least=0)))
    layers = layers_of(model)
    for key, text in settings.items():
        path = key.replace(".", "__")
        owners = [layer for layer in layers if path.partition("__")[0] in layer.get_params(False)]
        if not owners:
            known = {name for layer in layers for name in layer.get_params(False)} - {"estimator"}
            raise ValueError(f"--set {key}: the method's settings are {', '.join(sorted(known))}.")
        try:
            owners[0].set_params(**{path: literal(text)})
        except (AttributeError, TypeError) as error:
            raise ValueError(f"--set {key}={text} cannot be applied: {error}.") from None
    return model


def allow_rows(model: Estimator, keep_rows: bool) -> Estimator:
    """Tell each density that may hold training rows whether it is allowed to."""
    for layer in layers_of(model):
        settings = layer.get_params(deep=False)
        if "density" not in settings:
            continue
        density = registry.resolve(settings["density"], Density)
        if "keep_rows" in density.get_params(deep=False):
            # A density that is given by name takes the estimator's seed.
            seed = {"random_state": None} if isinstance(settings["density"], str) else {}
            layer.set_params(density=density.with_params(keep_rows=keep_rows, **seed))
    return model


def layers_of(model: Any) -> list[Estimator]:
    """Return an estimator and those that it wraps, the outermost first."""
    return (
        [model, *layers_of(getattr(model, "estimator", None))]
        if isinstance(model, Estimator)
        else []
    )
