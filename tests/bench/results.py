"""What a module of figures is given and yields, and how that is printed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    rounds: int  # How often to repeat a measurement that takes about a second.
    programs: list[str]  # Those to compare on; empty for all.
    profilers: list[str]  # Those to compare.


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    goal: str = ""
    met: bool | None = None  # None where there is no goal.

    def cells(self) -> list[str]:
        return [self.what, self.measured, self.goal, {True: "yes", False: "**no**", None: ""}[self.met]]


@dataclass(frozen=True)
class Table:
    """The measurements behind some rows, printed after the table of all rows."""

    caption: str
    header: list[str]
    lines: list[list[str]]

    def markdown(self) -> str:
        lines = [[cell.replace("|", "\\|") for cell in line] for line in [self.header, *self.lines]]
        widths = [max(len(cell) for cell in column) for column in zip(*lines)]
        lines.insert(1, ["-" * width for width in widths])
        body = ("| " + " | ".join(map(str.ljust, line, widths)) + " |\n" for line in lines)
        return f"{self.caption}\n\n{''.join(body)}"


def number(value: float) -> str:
    """About three significant digits, without an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 0.001 else "0"


def size(count: float) -> str:
    return f"{number(count / 1e6)} MB" if abs(count) >= 1e6 else f"{number(count / 1e3)} kB"


def at_most(what: str, value: float, limit: float, unit: str = "", detail: str = "") -> Row:
    measured = f"{number(value)} {unit}".strip() + (f" ({detail})" if detail else "")
    return Row(what, measured, f"at most {number(limit)} {unit}".strip(), value <= limit)


def within(what: str, value: float, truth: float, percent: float, unit: str = "") -> Row:
    error = 100 * (value / truth - 1)
    measured = f"{error:+.2f}% ({number(value)} against {number(truth)} {unit}".strip() + ")"
    return Row(what, measured, f"within {number(percent)}%", abs(error) <= percent)
