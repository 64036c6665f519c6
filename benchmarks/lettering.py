"""Measure font segmentation and typographic estimates on labelled images.

python benchmarks/lettering.py LABELS.csv... [--model DIR]

A row with `find` is a line in two fonts, and a row with `font_px` has a known size, tracking and
colour. Any other row of the kinds `mixed`, `document` and `setting` is one line in one font.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import fontid
from fontid.evaluation.metrics import Outcome, read_labels
from fontid.utils.tables import read_table

SIZE_TOLERANCE = 0.03  # Relative.
TRACKING_TOLERANCE = 0.02  # Ems.
COLOUR_TOLERANCE = 32  # Per channel, out of 255.


def parse_colour(colour: str) -> np.ndarray:
    """Return the channels of `colour`, which is "#rrggbb"."""
    return np.array(list(bytes.fromhex(colour[1:])))


def check_setting(setting, row: dict[str, str]) -> dict[str, bool]:
    """Return whether each estimate in `setting` (None fails all) is within tolerance of `row`."""
    passed = [False] * 3
    if setting:
        colour_error = np.abs(parse_colour(setting.colour) - parse_colour(row["colour"])).max()
        passed = [
            abs(setting.font_px / float(row["font_px"]) - 1) <= SIZE_TOLERANCE,
            abs(setting.tracking_em - float(row["tracking_em"])) <= TRACKING_TOLERANCE,
            colour_error <= COLOUR_TOLERANCE,
        ]
    names = "size", "tracking", "colour", "all three"
    return dict(zip(names, [*passed, all(passed)], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--model", default="latin")
    options = parser.parse_args()
    identifier = fontid.Identifier(options.model, library=fontid.Library("none"))
    checks = defaultdict(list)
    for table in options.tables:
        for label, row in zip(read_labels(table), read_table(table, ["path"]), strict=True):
            if label.kind not in ("mixed", "setting", "document"):
                continue
            regions = identifier.identify(label.source).regions
            if row.get("find"):
                checks["two fonts give two regions"].append(len(regions) == 2)
                result = identifier.identify(label.source, fontid.Request(find=row["find"]))
                rank = Outcome.from_result(label, result).rank
                checks["--find names the word's font"].append(rank == 1)
                continue
            checks["one font stays one region"].append(len(regions) == 1)
            if row.get("font_px"):
                setting = regions[0].setting if regions else None
                for name, passed in check_setting(setting, row).items():
                    checks[f"setting: {name}"].append(passed)
    for name, results in checks.items():
        print(f"{name}: {np.mean(results):.1%} of {len(results)}")


if __name__ == "__main__":
    main()
