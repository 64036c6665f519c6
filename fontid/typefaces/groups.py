"""The grouping of families into typefaces, from `fonts/typefaces.csv`."""

from functools import cache

from fontid.typefaces.face import normalise_name
from fontid.utils.files import get_bundled_directory
from fontid.utils.tables import read_table


@cache
def _load_rows() -> list[dict[str, str]]:
    path = get_bundled_directory("fonts") / "typefaces.csv"
    return read_table(path, ["family", "typeface", "relation"])


@cache
def _load_typeface_names() -> dict[str, str]:
    return {normalise_name(row["family"]): row["typeface"] for row in _load_rows()}


def get_typeface_name(design: str) -> str:
    """Return the typeface of the family `design`, or `design` itself if it is in no group.

    Pass `Face.design`, so that `same_latin_as` is applied first.
    """
    return _load_typeface_names().get(normalise_name(design), design)


@cache
def load_derivative_names() -> frozenset[str]:
    """Return the families that borrow their Latin letters from their typeface."""
    return frozenset(row["family"] for row in _load_rows() if row["relation"] == "derivative")
