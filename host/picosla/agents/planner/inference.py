"""Which rules decide a case, how they are peeled apart, and whether that can be done for every case."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from picosla.agents.planner.attributes import Context, Language


class TooTangledError(Exception):
    """The rules overlap in more ways than there was time to follow."""


def most_specific(contexts: Iterable[Context], known: Context) -> list[Context]:
    """Of the contexts that hold when `known` does, those that no other one refines."""
    holding = [context for context in contexts if not context & ~known]
    return [one for one in holding if not any(one != other and not one & ~other for other in holding)]


def peel(contexts: Sequence[Context]) -> list[tuple[Context, Context]] | None:
    """Take off separable rules until one is left: each with what it shares with the rest. None if that gets stuck.

    A rule is separable if all that it shares with the others, it shares with a single one of them.
    """
    left, peeled = list(contexts), []
    while len(left) > 1:
        for context in left:
            others = [other for other in left if other != context]
            shared = context & reduce(or_, others)
            if any(not shared & ~other for other in others):
                break
        else:
            return None
        peeled.append((context, shared))
        left = others
    return peeled


def find_ambiguity(language: Language, contexts: Sequence[Context], *, effort: int, checked: int = 0) -> Context | None:
    """A case with no unique prediction, if there is one. The first `checked` contexts are known to have none.

    Peeling can only stick on a ring of rules, in which each two neighbours share something that no other
    member has. So it is enough to try the cases that such rings describe, and not every case.
    """
    cleared: set[Context] = set()

    def follow(first: Context, middle: Context, last: Context, links: list[Context], rest: list[Context]) -> int | None:
        nonlocal effort
        effort -= 1 + len(rest)
        if effort < 0:
            raise TooTangledError
        so_far = first | middle | last
        for link in links:
            rest = [context for context in rest if link & ~context]
        rest = [context for context in rest if context != last and language.is_possible(context | so_far)]
        behind = first | middle if links else 0
        inner = middle | last if links else 0
        for context in rest:
            if not (link := last & context & ~behind):
                continue
            case = so_far | context
            if links and context & first & ~inner and case not in cleared:
                if peel(most_specific(contexts, case)) is None:
                    return case
                cleared.add(case)
            if first & ~(inner | context):
                narrowed = [*(each & ~context for each in links), link]
                if found := follow(first, inner, context, narrowed, rest):
                    return found
        return None

    for index in range(checked, len(contexts)):
        if found := follow(contexts[index], 0, contexts[index], [], list(contexts[:index])):
            return found
    return None
