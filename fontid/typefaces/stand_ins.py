"""Open-source families that clone or substitute for well-known typefaces."""

from dataclasses import dataclass
from functools import cache

from fontid.utils.files import get_bundled_directory
from fontid.utils.tables import read_table

_NOTE_TEMPLATES = {
    "clone": "a clone of {}",
    "version": "a version of {}",
    "metric": "a stand-in for {} with the same widths",
    "stand-in": "a stand-in for {}",
}


@dataclass(frozen=True)
class StandIn:
    """An open-source `family` and the well-known typeface that it substitutes for."""

    family: str
    names: tuple[str, ...]  #: The names of the well-known typeface, primary name first.
    note: str  #: For display: "a clone of Helvetica".
    relation: str  #: `clone`, `version`, `metric` or `stand-in`.

    @property
    def is_metric_compatible(self) -> bool:
        """Whether it has the same advance widths as the well-known typeface."""
        return self.relation in ("clone", "metric")


@cache
def load_stand_ins() -> dict[str, StandIn]:
    """Return the stand-ins by family name, with the most similar one for a typeface first."""
    return {
        row["family"]: StandIn(
            row["family"],
            (row["typeface"], *filter(None, row["also_called"].split("|"))),
            _NOTE_TEMPLATES[row["relation"]].format(row["typeface"]),
            row["relation"],
        )
        for row in read_table(get_bundled_directory("fonts") / "stand-ins.csv", ["family"])
    }
