"""Copy the first images of some drawn sets, unfiltered, into `tests/data/accuracy`.

python benchmarks/freeze_accuracy_set.py DIRECTORY:COUNT...

Do not run it again to make a model pass: the set is a guard only while it stays the same.
"""

import csv
import sys
from pathlib import Path

from PIL import Image

from fontid.utils.tables import read_table

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "tests" / "data" / "accuracy"
MAX_SIDE = 640


def freeze_sets(specifications: list[str]) -> None:
    OUTPUT_DIRECTORY.mkdir()
    rows = [["path", "family", "kind"]]
    for specification in specifications:
        name, count = specification.rsplit(":", 1)
        directory = Path(name)
        kind = directory.name.removesuffix("-test")
        for row in read_table(directory / "labels.csv", ["path", "family"])[: int(count)]:
            rows.append([f"{len(rows):03}.jpg", row["family"], kind])
            with Image.open(directory / row["path"]) as image:
                image.thumbnail((MAX_SIDE, MAX_SIDE))
                image.save(OUTPUT_DIRECTORY / rows[-1][0], quality=85)
    with (OUTPUT_DIRECTORY / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    freeze_sets(sys.argv[1:])
