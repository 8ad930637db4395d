"""What it takes to generate examples and fit a head to them, reckoned before any is made.

Options multiply: classes by shots by widths by epochs. So their product is what must have a limit.
"""

import math
from dataclasses import dataclass

from fieldmark.errors import InputError

_MOST_NUMBERS = 2**28
_MOST_MULTIPLICATIONS = 2**44
_MULTIPLICATIONS_PER_STORED_NUMBER = 2**18
# A product of thin matrices takes as long as if each side were this much longer.
_OVERHEAD = 64


def multiplications(*sides: int) -> int:
    """Of a matrix product with these sides."""
    return math.prod(side + _OVERHEAD for side in sides)


@dataclass(frozen=True)
class Cost:
    """The numbers that are held in memory, and the multiplications that are made."""

    numbers: int = 0
    multiplications: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.numbers + other.numbers, self.multiplications + other.multiplications)

    def check(self, stored: int) -> None:
        """Refuse what is past the limits. They rise with the `stored` numbers of real examples."""
        limits = {
            "numbers in memory": (self.numbers, _MOST_NUMBERS + stored),
            "multiplications": (
                self.multiplications,
                _MOST_MULTIPLICATIONS + _MULTIPLICATIONS_PER_STORED_NUMBER * stored,
            ),
        }
        for what, (needed, most) in limits.items():
            if needed > most:
                raise InputError(
                    f"Making examples of these classes would take {needed:.1e} {what}, past the limit of "
                    f"{most:.1e}. Fit with fewer `unseen_shots`, `seen_shots` or `head__epochs`, "
                    "or use the method `gaussian`."
                )
