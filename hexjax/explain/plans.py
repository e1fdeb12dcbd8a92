"""Many searches side by side, so that what they ask is answered in batches.

A *plan* is a generator that yields a list of questions, and is sent their answers.
"""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")
Result = TypeVar("Result")


def run_together(
    plans: Sequence[Generator[Sequence[Question], list[Answer], Result]],
    answer: Callable[[list[Question]], Sequence[Answer]],
) -> list[Result]:
    """Runs the plans to their ends, a request of each at a time."""
    results: dict[int, Result] = {}
    waiting: dict[int, list[Answer] | None] = dict.fromkeys(range(len(plans)))
    while waiting:
        requests = {}
        for index, sent in waiting.items():
            try:
                requests[index] = next(plans[index]) if sent is None else plans[index].send(sent)
            except StopIteration as end:
                results[index] = end.value
        asked = [*itertools.chain(*requests.values())]
        answers = iter(answer(asked) if asked else ())
        waiting = {at: [next(answers) for _ in questions] for at, questions in requests.items()}
    return [results[index] for index in range(len(plans))]
