"""Many searches side by side, so that what they ask is answered in batches.

A *plan* is a generator that yields requests, and is sent the answer to each.
"""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")
Result = TypeVar("Result")


def run_together(
    plans: Sequence[Generator[Request, Answer, Result]],
    answer: Callable[[list[Request]], Sequence[Answer]],
) -> list[Result]:
    """Runs the plans to their ends, in a fixed order and a request of each at a time."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while answers:
        requests = {}
        for index, sent in answers.items():
            try:
                requests[index] = plans[index].send(sent)
            except StopIteration as end:
                results[index] = end.value
        answers = dict(zip(requests, answer(list(requests.values())), strict=True))
    return [results[index] for index in range(len(plans))]


def answer_lists(
    answer: Callable[[list[Request]], Sequence[Answer]], lists: Sequence[Sequence[Request]]
) -> list[list[Answer]]:
    """The answers to several lists of requests, by one call."""
    requests = list(itertools.chain(*lists))
    answers = iter(answer(requests) if requests else ())
    return [[next(answers) for _ in some] for some in lists]
