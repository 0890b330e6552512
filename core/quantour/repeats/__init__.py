"""Equal rows: finding them, telling copies from ties, and answering each only once."""

from quantour.repeats.keys import distinct_rows
from quantour.repeats.mapping import map_distinct
from quantour.repeats.related import find_copies, find_groups

__all__ = ["distinct_rows", "find_copies", "find_groups", "map_distinct"]
