"""Makes the tables of docs/results.md from the files of explanations.py.

python experiments/explanation_tables.py
"""

from recording import read, splice

from runjax.tables import markdown_table

RUNS = {
    "zork1": "zork1",
    "library": "library",
    "balances": "balances",
    "zork1_ungrounded": "zork1, the paper's network",
}


def number(value: float | None, places: int = 2) -> str:
    return "-" if value is None else f"{value:.{places}f}"


def falls(results: dict[str, dict], measure: str) -> str:
    def cell(row: dict) -> str:
        return f"{number(row[measure], 3)} ± {number(row[f'{measure}_error'], 3)}"

    by_run = [result["faithfulness"] for result in results.values()]
    rows = [[f"`{name}`", *(cell(run[name]) for run in by_run)] for name in by_run[0]]
    return markdown_table([measure.capitalize(), *map(RUNS.get, results)], rows)


def sanity(results: dict[str, dict]) -> str:
    names = ("probability", "overlap", "chance_overlap", "rank_correlation")
    rows = [[f"`{n}`", *(number(each["sanity"][n]) for each in results.values())] for n in names]
    return markdown_table(["", *map(RUNS.get, results)], rows)


def main() -> None:
    results = {name: read(f"explanations_{name}") for name in RUNS}
    tables = {measure: falls(results, measure) for measure in ("comprehensiveness", "sufficiency")}
    tables["sanity"] = sanity(results)
    for label, text in tables.items():
        splice("results.md", label, text)


if __name__ == "__main__":
    main()
