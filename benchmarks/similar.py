"""Measure how often `similar` has a typeface's known partner among its first five results.

python benchmarks/similar.py [MODEL]

The pairs in pairs.csv are model-labelled, from what is commonly said of these typefaces. A free
partner is searched for with `only_free`, as a designer would.

A result represents a whole typeface, so a partner is found if its typeface is. `similar` omits the
query's typeface by design, unless `only_free` excludes the query. A pair whose partner it omits
for that reason says nothing about the ranking, so it is reported separately and not scored.
"""

import sys
from pathlib import Path

import fontid
from fontid.catalogue import similarity
from fontid.utils.tables import read_table


def check_pair(query: str, partner_name: str, model: str) -> bool | None:
    """Return whether `similar(query)` finds `partner_name`, or None if it omits it by design."""
    partner = fontid.similar(partner_name, model=model, top=1).like
    result = fontid.similar(query, model=model, top=5, only_free=partner.free)
    is_same_typeface = partner.typeface == result.like.typeface
    is_query_filtered_out = partner.free and not result.like.free
    if not is_query_filtered_out and (is_same_typeface or partner.family in result.like.same_as):
        return None
    # Each cut of the query's typeface has a separate result, so another cut does not count.
    return any(
        partner.family in (match.family, *match.same_as)
        or (match.typeface == partner.typeface and not is_same_typeface)
        for match in result.matches
    )


def print_recall(pairs: list[dict[str, str]], model: str) -> None:
    """Print the fraction of the scored `pairs` that `model` finds, and list the others."""
    names_by_outcome = {True: [], False: [], None: []}
    for pair in pairs:
        outcome = check_pair(pair["typeface"], pair["partner"], model)
        names_by_outcome[outcome].append(f"{pair['typeface']} - {pair['partner']}")
    found, missed, omitted = names_by_outcome.values()
    scored_count = len(found) + len(missed)
    print(f"{len(found) / scored_count:.1%} of {scored_count}; missed: {', '.join(missed)}")
    print(f"{len(omitted)} not scored, as one typeface or design: {', '.join(omitted)}")


def main(model: str = "latin") -> None:
    pairs = read_table(Path(__file__).with_name("pairs.csv"), ["typeface", "partner"])
    print_recall(pairs, model)
    print("by the letters alone, without stand-ins.csv:")
    similarity.STAND_IN_DISTANCE_FACTOR = 1
    print_recall(pairs, model)


if __name__ == "__main__":
    main(*sys.argv[1:])
