"""Remembering what was worked out for a row, from one question about its region to the next."""

import threading
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from quantour.arrays import Matrix

# A memory lasts only while some region uses it, so a model that is put aside holds none.
_LIVING: weakref.WeakValueDictionary[Hashable, "Memory"] = weakref.WeakValueDictionary()


class Memory:
    """The latest summaries of each kind, by the row's covariates. It pickles as an empty one."""

    def __init__(self) -> None:
        self._kinds: dict[str, OrderedDict[bytes, Any]] = defaultdict(OrderedDict)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, *key: Hashable) -> "Memory":
        """Return the memory that is in use under a key, or a new one."""
        return _LIVING.setdefault(key, cls())

    def recall(self, kind: str, X: Matrix) -> list[Any]:
        """Return each row's summary, or None."""
        with self._lock:
            return [self._kinds[kind].get(x.tobytes()) for x in X]

    def keep(self, kind: str, X: Matrix, summaries: Sequence[Any], capacity: int) -> None:
        """Add the rows' summaries, and forget the oldest beyond the capacity."""
        with self._lock:
            kept = self._kinds[kind]
            kept.update(zip((x.tobytes() for x in X), summaries, strict=True))
            while len(kept) > capacity:
                kept.popitem(last=False)

    def __reduce__(self) -> Any:
        return Memory, ()
