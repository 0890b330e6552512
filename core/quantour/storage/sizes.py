"""Named sizes, found from the places where they occur."""

import math
from typing import Any, NamedTuple

Sizes = dict[str, Any]


class Claim(NamedTuple):
    """That a formula such as ``1+2*p`` has the value found in a field."""

    formula: str
    value: int | tuple[int, ...]
    field: str


def evaluate(formula: str, sizes: Sizes) -> int:
    """Return the value of a sum of products of names and whole numbers."""
    terms = (term.split("*") for term in formula.replace("-", "+-1*").split("+"))
    return sum(math.prod(sizes[f] if f.isidentifier() else int(f) for f in term) for term in terms)


def unknowns(formula: str, sizes: Sizes) -> set[str]:
    """Return the names in a formula that have no size yet."""
    factors = formula.replace("-", "+").replace("*", "+").split("+")
    return {name for name in factors if name.isidentifier() and name not in sizes}


def solve(claims: list[Claim], sizes: Sizes) -> None:
    """Add to `sizes` each name that the claims fix, and raise if they contradict each other.

    A claim with several unknown names waits for the others, and is dropped if they never come.
    """
    claims = [claim for claim in claims if claim.formula != "_"]
    while claims:
        waiting = [claim for claim in claims if not _settle(claim, sizes)]
        if len(waiting) == len(claims):
            return
        claims = waiting


def _settle(claim: Claim, sizes: Sizes) -> bool:
    formula, value, field = claim
    if isinstance(value, tuple):
        expected = sizes.setdefault(formula, value)
    else:
        names = unknowns(formula, sizes)
        if len(names) > 1:
            return False
        for name in names:
            at_0, at_1 = (evaluate(formula, sizes | {name: trial}) for trial in (0, 1))
            if at_0 == at_1:
                return False
            sizes[name] = max(0, (value - at_0) // (at_1 - at_0))
        expected = evaluate(formula, sizes)
    if value != expected:
        raise ValueError(f"{field} has a size of {value} where {formula} is {expected}")
    return True
