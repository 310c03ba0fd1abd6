"""Source listings and tables, for a notebook to show."""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from course_utils.display.language import say


@dataclass(frozen=True, repr=False)
class Markdown:
    text: str

    def _repr_markdown_(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return self.text


def show_source(*functions: Callable[..., Any], folded: bool = False) -> Markdown:
    """The code that runs when these functions are called. Fold it if it answers an exercise."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    listing = f"````python\n{code}````"
    if folded:
        names = ", ".join(f"<code>{function.__name__}</code>" for function in functions)
        summary = say("The course's {names}: open this after the exercise", names=names)
        listing = f"<details><summary>{summary}</summary>\n\n{listing}\n\n<hr>\n</details>"
    return Markdown(listing)


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], decimals: int = 2) -> Markdown:
    """A table. Its words are translated, and its floats rounded to agree on every machine."""

    def cell(x: Any) -> str:
        text = fixed(x, decimals) if isinstance(x, float) else say(str(x))
        return re.sub(r"([\\|*_`<$\[])", r"\\\1", text)

    lines = [map(cell, header), ["---"] + ["---:"] * (len(header) - 1)]
    lines += [map(cell, row) for row in rows]
    return Markdown("\n".join(f"| {' | '.join(line)} |" for line in lines))


def fixed(x: Any, decimals: int = 2, sign: bool = False) -> str:
    """A rounded number with a true minus sign. Rounding noise never shows as −0.00."""
    text = f"{x:{'+' if sign else ''}z.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")


def readable(x: Any, decimals: int) -> str:
    """`fixed`, unless an MDP's scale would leave that too few digits, or too many."""
    usual = 3 * 10**-decimals <= abs(x) < 10 ** (decimals + 2) or not 0 < abs(x) < math.inf
    return fixed(x, decimals) if usual else f"{float(f'{x:.3g}'):g}".replace("-", "−")
