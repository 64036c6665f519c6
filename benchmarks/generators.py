"""Measure what each candidate generator contributes, by disabling one at a time.

python benchmarks/generators.py LABELS... [--model DIR]

For each generator and set, it prints the images whose typeface is correct only with the generator,
and those that are correct only without it. A generator can change only the images in which one of
its candidates won, so only those are identified again.
"""

import argparse
import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fontid.evaluation.metrics import LabelledImage, Outcome, read_labels
from fontid.inference.model import Model
from fontid.pipeline.config import PipelineConfig
from fontid.pipeline.pipeline import Pipeline
from fontid.pipeline.request import Request
from fontid.utils.stage_log import WINNER_MESSAGE, logger

STAGES = ("detection", "embedding")


class WinnerRecorder(logging.Handler):
    """Collects the names of the generators whose candidates won."""

    def __init__(self) -> None:
        super().__init__()
        self.winners: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg == WINNER_MESSAGE:
            self.winners.add(record.args[0])


def is_correct(pipeline: Pipeline, label: LabelledImage) -> bool:
    result, _ = pipeline.identify_source(label.read(), Request())
    index = pipeline.matchers.indexes.get("latin")
    return Outcome.from_result(label, result, index).is_typeface_correct


def disable_generator(config: PipelineConfig, stage: str, generator: str) -> PipelineConfig:
    stage_config = getattr(config, stage)
    remaining = tuple(name for name in stage_config.generators if name != generator)
    return replace(config, **{stage: replace(stage_config, generators=remaining)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("label_paths", nargs="+", type=Path)
    parser.add_argument("--model", default="latin")
    options = parser.parse_args()
    model, config, recorder = Model.open(options.model), PipelineConfig(), WinnerRecorder()
    logger.addHandler(recorder)
    logger.setLevel(logging.DEBUG)
    pipeline, baseline = Pipeline(model, threads=1), []
    for path in options.label_paths:
        for label in read_labels(path):
            recorder.winners = set()
            baseline.append((path.name, label, is_correct(pipeline, label), recorder.winners))
    recorder.winners = set()
    names = [path.name for path in options.label_paths]
    print(f"| generator | wins | {' | '.join(names)} |")
    totals = (sum(row[2] for row in baseline if row[0] == name) for name in names)
    print(f"| correct, with all | | {' | '.join(map(str, totals))} |")
    for stage in STAGES:
        for generator in dict.fromkeys(getattr(config, stage).generators):
            pipeline = Pipeline(
                model, threads=1, config=disable_generator(config, stage, generator)
            )
            affected = [row for row in baseline if generator in row[3]]
            changes = Counter(
                (name, was_correct)
                for name, label, was_correct, _ in affected
                if is_correct(pipeline, label) != was_correct
            )
            cells = (f"+{changes[name, True]} −{changes[name, False]}" for name in names)
            print(f"| `{generator}` | {len(affected)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
