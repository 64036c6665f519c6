"""A floor on accuracy, on drawn images that were frozen without regard to any model's answers."""

from helpers import DATA

import fontid

#: By kind: the number of images, and how many must get the correct typeface. Each floor is two
#: below the bundled model's count, since another CPU may round differently.
FLOORS = {"lines": (80, 73), "street": (40, 34), "signs": (30, 25)}


def test_typeface_accuracy_on_the_frozen_set():
    outcomes = fontid.evaluate(DATA / "accuracy").outcomes
    for kind, (image_count, floor) in FLOORS.items():
        results = [o.is_typeface_correct for o in outcomes if o.label.kind == kind]
        assert len(results) == image_count and sum(results) >= floor, kind
