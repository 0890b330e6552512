"""The base of everything that can be registered and saved."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import attrs

# An upgraded state may have this key, with the registered name of a subclass that is to read it.
READER = "reader of this state"


def learnt(default: Any = None, saved: bool | tuple[Callable[..., Any], ...] = True) -> Any:
    """Declare a field that ``fit`` fills in; its name ends in an underscore.

    For a value that a file cannot hold, `saved` is a pair of functions: one that turns it into
    arrays and JSON values, and one that turns those back.
    """
    metadata = {"saved": saved}
    return attrs.field(default=default, kw_only=True, repr=False, eq=False, metadata=metadata)


def fitted(saved: bool = True) -> Any:
    """Declare an attribute that an estimator's ``fit`` sets, and that is absent until then."""
    return attrs.field(init=False, repr=False, eq=False, metadata={"fitted": True, "saved": saved})


def added(default: Any, **options: Any) -> Any:
    """Declare a field that earlier files lack, and in which they get this default."""
    return attrs.field(default=default, kw_only=True, metadata={"added": True}, **options)


class Part:
    """A frozen attrs class whose fields are arrays, JSON values and other parts.

    The interfaces derive from it, and set `kind`. A class that derives from it directly is a plain
    value, such as a fitted transform, which its plugin registers so that it can be saved.

    Attributes
    ----------
    state_version : int
        Raise it, and extend `upgrade_state`, whenever the saved fields or their meaning change,
        unless the change is a field that is declared as `added`.
    state_shapes : str
        The shapes that `load` checks, in named sizes, as in ``"X: n p, weights: n, rows: _ < n"``.
        They add to those of the base classes.
    former_names : dict
        For each (kind, name) of a retired part that now loads as this class, the fields to add to
        its state before the upgrades. With None, its holder gets that state as a dictionary.
    """

    kind: ClassVar[str] = "value"
    state_version: ClassVar[int] = 1
    state_shapes: ClassVar[str] = ""
    former_names: ClassVar[dict[tuple[str, str], dict[str, Any] | None]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Given one field without an annotation, attrs would ignore all that have only that.
        for name, value in list(vars(cls).items()):
            if isinstance(value, type(attrs.field())) and name not in cls.__annotations__:
                cls.__annotations__ = cls.__annotations__ | {name: Any}

    @classmethod
    def upgrade_state(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Turn the saved state of `version` into that of ``version + 1``.

        The parts in `state` are up to date already.
        """
        raise NotImplementedError

    def state_sizes(self) -> dict[str, Any]:
        """Return the named sizes that `state_shapes` uses, but no shape gives."""
        return {}

    def state_faults(self) -> Iterator[str]:
        """Yield what is wrong with a state whose shapes agree, such as a link to nowhere."""
        yield from ()

    def holds_rows_unasked(self) -> bool:
        """Tell whether this part holds training rows that the user may not know of."""
        return False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, so that scikit-learn sees ``weighting__bandwidth`` and the like."""
        cls: type = type(self)
        fields = attrs.fields(cls) if attrs.has(cls) else ()
        params = {
            field.alias: getattr(self, field.name)
            for field in fields
            if field.init and not field.name.endswith("_")
        }
        for name, value in list(params.items()):
            if deep and isinstance(value, Part):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def with_params(self, **params: Any) -> Self:
        """Return a copy with other settings; ``a__b`` reaches into the part ``a``."""
        settings = self.get_params(deep=False)
        for key, value in sorted(params.items()):
            name, _, inner = key.partition("__")
            if name not in settings:
                known = ", ".join(settings) or "none"
                raise ValueError(f"{type(self).__name__} has no setting {name!r}; it has {known}.")
            settings[name] = with_settings(settings[name], name, {inner: value}) if inner else value
        return type(self)(**settings)

    def __sklearn_clone__(self) -> Self:
        return self


def with_settings(part: Any, name: str, settings: dict[str, Any]) -> Part:
    """Return a copy of the part that the setting `name` holds, with other settings of its own."""
    if not isinstance(part, Part):
        raise ValueError(f"{name} is {part!r}, which has no settings; pass a whole new {name}.")
    return part.with_params(**settings)
