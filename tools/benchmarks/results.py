"""The tables, and the targets that they meet or miss."""

import dataclasses
import sys


def cell(value: object) -> str:
    """A float gets three digits, and no exponent."""
    if isinstance(value, float) and abs(value) < 99.95:
        return f"{value:.3f}" if abs(value) < 1 else f"{value:#.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)


@dataclasses.dataclass
class Table:
    title: str
    columns: tuple[str, ...]
    rows: list[tuple[object, ...]] = dataclasses.field(default_factory=list)

    def add(self, *row: object) -> None:
        print(f"bench: {self.title}:", " | ".join(map(cell, row)), file=sys.stderr)
        self.rows.append(row)

    def markdown(self) -> str:
        rule = ["---" if isinstance(value, str) else "--:" for value in self.rows[0]]
        lines = [" | ".join(map(cell, row)) for row in (self.columns, rule, *self.rows)]
        return f"\n### {self.title}\n\n" + "\n".join(f"| {line} |" for line in lines)


class Results:
    def __init__(self) -> None:
        self.tables: list[Table] = []
        self.targets = self.table("Targets", "What", "Measured", "Target", "Result")

    def table(self, title: str, *columns: str) -> Table:
        self.tables.append(Table(title, columns))
        return self.tables[-1]

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.targets.add(
            what, value, f"{limit:g} or less", "met" if value <= limit else "**missed**"
        )

    def at_least(self, what: str, value: float, limit: float) -> None:
        self.targets.add(
            what, value, f"{limit:g} or more", "met" if value >= limit else "**missed**"
        )

    def skip(self, what: str, reason: str) -> None:
        self.targets.add(what, "", "", f"not measured: {reason}")

    def markdown(self) -> str:
        return "\n".join(table.markdown() for table in self.tables if table.rows)
