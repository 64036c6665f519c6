"""The model card's figures that `fontid evaluate` does not give.

python benchmarks/accuracy.py PHOTOS WILD OTHER... [--model DIR]

It prints accuracy by kind, and for the images whose typeface is catalogued. It then fits the
calibration on half of the families and scores the other half, both ways round, for the confidence
figures. Last, it refits the ranking without each feature.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import fontid
from fontid.evaluation.calibration import (
    find_top_predictions,
    fit_calibration,
    fit_ranking_weights,
    score_samples,
)
from fontid.evaluation.metrics import (
    LabelledImage,
    Outcome,
    compute_calibration_error,
    read_labels,
    resolve_typefaces,
)
from fontid.evaluation.samples import generate_real_samples
from fontid.matching.calibration import Calibration
from fontid.matching.matches import LIKELY, SURE

ABSENT = " (absent)"
ABLATED_FEATURES = (
    (),
    ("letters",),
    ("popularity", "in_print"),
    ("proportions",),
    ("residual", "spacing"),
    ("elsewhere",),
)


def read_tagged_labels(path: Path, index) -> Iterator[LabelledImage]:
    """Prefix each label's kind with the set's name, and mark it if `index` lacks its typeface."""
    typefaces = resolve_typefaces((name for name, _ in index.families), None)
    for label in read_labels(path):
        is_absent = typefaces.isdisjoint(resolve_typefaces(label.families, index))
        yield replace(label, kind=f"{path.name} {label.kind}{ABSENT * is_absent}")


def format_percent(values) -> str:
    return f"{100 * np.mean(values):.1f}"


def print_accuracy(identifier, index, labels) -> None:
    """Print top-1 by typeface, then top-1 and top-5 by family."""
    outcomes = defaultdict(list)
    results = identifier.identify_in_processes([label.source for label in labels])
    for label, result in zip(labels, results, strict=True):
        set_name = label.kind.split()[0]
        catalogued = [] if label.kind.endswith(ABSENT) else [f"{set_name}, catalogued"]
        for kind in (label.kind.removesuffix(ABSENT), set_name, *catalogued):
            outcomes[kind].append(Outcome.from_result(label, result, index))
    for kind, group in sorted(outcomes.items()):
        ranks = np.array([outcome.rank or 99 for outcome in group])
        by_family = " / ".join(format_percent(ranks <= top) for top in (1, 5))
        by_typeface = format_percent([outcome.is_typeface_correct for outcome in group])
        print(f"| {kind} | {len(ranks)} | {by_typeface} | {by_family} |", flush=True)


def get_fold(sample) -> int:
    return zlib.crc32(sample.label.families[0].encode()) % 2


def print_confidence(scorer, samples, labels) -> None:
    """Print two-fold cross-validated figures for each set, and for the first two together."""
    by_level = {"design": [], "typeface": []}
    for fold in (0, 1):
        calibration = fit_calibration(scorer, [s for s in samples if get_fold(s) != fold])
        predictors = (
            calibration.compute_known_probability,
            calibration.compute_typeface_known_probability,
        )
        held_out = [sample for sample in samples if get_fold(sample) == fold]
        levels = find_top_predictions(replace(scorer, calibration=calibration), held_out)
        for rows, predictions, predict in zip(by_level.values(), levels, predictors, strict=True):
            rows += [(p, p.probability * predict(p.features)) for p in predictions]
    names = list(dict.fromkeys(label.kind.split()[0] for label in labels))
    for sets in [(name,) for name in names] + [tuple(names[:2])]:
        for level, rows in by_level.items():
            selected = [row for row in rows if row[0].sample.label.kind.startswith(sets)]
            kinds = [label.kind for label in labels if label.kind.startswith(sets)]
            print(
                f"{' and '.join(sets)}, {level}: {format_confidence(selected, kinds)}", flush=True
            )


def format_confidence(rows, kinds) -> str:
    """`kinds` has one item for each image, including those in which no text was detected."""
    complete = [(prediction, p) for prediction, p in rows if not prediction.is_removed]
    correct, probabilities = np.array([(prediction.is_correct, p) for prediction, p in complete]).T
    absent = np.array([prediction.sample.label.kind.endswith(ABSENT) for prediction, _ in complete])
    counts = Counter(kind.endswith(ABSENT) for kind in kinds)
    sure, likely = probabilities >= SURE, (probabilities >= LIKELY) & (probabilities < SURE)
    sure_if_removed = [p >= SURE for prediction, p in rows if prediction.is_removed]
    return (
        f"sure is right {format_percent(correct[sure])}, likely {format_percent(correct[likely])}; "
        f"sure for {100 * sure[~absent].sum() / counts[False]:.1f} of catalogued images, "
        f"{100 * sure[absent].sum() / max(counts[True], 1):.1f} of the others, "
        f"and {format_percent(sure_if_removed)} with the answer removed; "
        f"calibration error {compute_calibration_error(probabilities, correct):.3f}"
    )


def print_feature_ablations(scorer, samples) -> None:
    scored = score_samples(scorer, [sample for sample in samples if sample.is_correct.any()])
    for names in ABLATED_FEATURES:
        ablated = [
            (sample, replace(s, features={k: v for k, v in s.features.items() if k not in names}))
            for sample, s in scored
        ]
        calibration = Calibration(fit_ranking_weights(scorer, ablated))
        correct = [
            sample.is_correct[scores.faces[calibration.compute_logits(scores.features).argmax()]]
            for sample, scores in ablated
        ]
        label = " and ".join(names) or "nothing"
        print(f"without {label}: {format_percent(correct)} of {len(correct)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--model", default="latin")
    options = parser.parse_args()
    identifier = fontid.Identifier(options.model, library=fontid.Library("no-library"), batch=True)
    scorer = identifier.matchers.get_index_matcher("latin").scorer
    labels = [x for path in options.directories for x in read_tagged_labels(path, scorer.index)]
    print_accuracy(identifier, scorer.index, labels)
    latin = [label for label in labels if label.kind.split()[1] not in ("cyrillic", "greek")]
    samples = list(generate_real_samples(identifier.pipeline, scorer, latin))
    print_confidence(scorer, samples, latin)
    print_feature_ablations(scorer, samples)


if __name__ == "__main__":
    main()
