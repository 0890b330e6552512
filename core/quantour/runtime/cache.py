"""A disk cache of compiled code that can only save time: what it cannot supply is compiled."""

import contextlib
import pickle
import zlib
from typing import Any

from numba.core import caching, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would crash the process, or run, rather than raise."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        code = serialize.dumps(super().reduce(result))
        return zlib.crc32(code), code

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, code = entry
        intact = zlib.crc32(code) == checksum
        return super().rebuild(context, pickle.loads(code)) if intact else None


class Cache(caching.FunctionCache):
    """Numba's own, which would stop every run at a damaged file or a full disk."""

    _impl_class: Any = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, result)
