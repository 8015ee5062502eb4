"""Sets figures as Markdown tables, and puts those into the manual."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from runs import Results, Rounds

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"

# Words the seconds that a call takes.
Unit = Callable[[float], str]


def number(value: float) -> str:
    """To three digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds)} s"
    return f"{number(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{number(seconds * 1e6)} µs"


def rate(count: float = 1, unit: str = "") -> Unit:
    return lambda seconds: f"{number(count / seconds)}{unit}/s"


def times(ratio: float) -> str:
    return f"{number(float(f'{ratio:.2g}'))}×" if ratio < 1 else f"{number(round(ratio, 1))}×"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(rounds: Rounds, ours: Rounds, unit: Unit) -> str:
    lines = [f"{unit(rounds.median())} ±{rounds.spread():.0%}"]
    if rounds is not ours:
        lines[0] += f", **{times(rounds.median() / ours.median())}**"
    for name, label in ("p99", "p99"), ("cpu", "CPU"):
        if rounds.has(name):
            lines.append(f"{label} {duration(rounds.median(name))}")
    return "<br>".join(lines)


def comparison(results: Results, works: Mapping[str, tuple[str, Unit]], missing: str = "") -> str:
    """A row for each work and a column for each subject, of which the first is ours."""
    subjects = list(dict.fromkeys(subject for work in works for subject in results[work]))
    subjects.sort(key=lambda subject: subject == "Floor")
    rows = []
    for work, (title, unit) in works.items():
        row = results[work]
        ours = row[subjects[0]]
        rows.append(
            [title, *(cell(row[it], ours, unit) if it in row else missing for it in subjects)]
        )
    return table(["", *subjects], rows)


def costs(corner: str, results: Results, works: Mapping[str, str], subjects: Sequence[str]) -> str:
    """Like comparison(), but by CPU time, and the first subject is the one to beat."""

    def cost(work: str, subject: str) -> str:
        if subject not in results[work]:
            return ""
        rounds, stock = results[work][subject], results[work][subjects[0]]
        cpu = f"CPU {duration(rounds.median('cpu'))} ±{rounds.spread('cpu'):.0%}"
        if rounds is not stock:
            cpu += f", **{times(stock.median('cpu') / rounds.median('cpu'))}** as cheap"
        return f"{cpu}<br>Wall {duration(rounds.median())}"

    rows = [[title, *(cost(work, it) for it in subjects)] for work, title in works.items()]
    return table([corner, *subjects], rows)


def publish(name: str, text: str) -> None:
    """Prints it, and replaces what stands between the page's two comments of that name."""
    print(f"\n{text}\n", flush=True)
    page = PAGE.read_text()
    start, end = page.index(f"<!-- {name} -->"), page.index(f"<!-- /{name} -->")
    PAGE.write_text(f"{page[:start]}<!-- {name} -->\n\n{text}\n\n{page[end:]}")
