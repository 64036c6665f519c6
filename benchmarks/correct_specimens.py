"""Copy a directory of specimens, applying `fonts/specimen-corrections.csv` to its `faces.csv`.

python benchmarks/correct_specimens.py INPUT_DIRECTORY OUTPUT_DIRECTORY

A correction gives a specimen another family, or drops it if its `family` is empty.
"""

import csv
import shutil
import sys
from pathlib import Path

from fontid.utils.files import get_bundled_directory
from fontid.utils.tables import read_table


def correct_specimens(input_directory: Path, output_directory: Path) -> None:
    """Copy `input_directory` to `output_directory`, which must not exist, with corrections."""
    corrections = read_table(
        get_bundled_directory("fonts") / "specimen-corrections.csv", ["path", "family"]
    )
    families = {row["path"]: row["family"] for row in corrections}
    rows = read_table(input_directory / "faces.csv", ["path", "family"])
    rows = [row | {"family": families.get(row["path"], row["family"])} for row in rows]
    shutil.copytree(input_directory, output_directory, copy_function=shutil.copyfile)
    with (output_directory / "faces.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row for row in rows if row["family"])


if __name__ == "__main__":
    correct_specimens(*map(Path, sys.argv[1:]))
