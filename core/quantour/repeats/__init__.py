"""Equal and related rows: finding them, and answering equal ones only once."""

from quantour.repeats.keys import distinct_rows
from quantour.repeats.mapping import map_distinct
from quantour.repeats.related import find_copies, find_groups, find_related
from quantour.repeats.runs import Key, Related

__all__ = [
    "Key",
    "Related",
    "distinct_rows",
    "find_copies",
    "find_groups",
    "find_related",
    "map_distinct",
]
