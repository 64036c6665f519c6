from dataclasses import replace

import pytest

from fontid.matching.descriptions import describe_face


@pytest.mark.parametrize("family", ["Times", "Helvetica", "Palatino"])
@pytest.mark.parametrize("weight", [400, 500, 700])
def test_alternative_is_downloadable_and_its_preview_has_the_requested_style(
    identifier, family, weight
):
    index = identifier.matchers.get_index_matcher("latin").index
    faces = index.find_family_faces(family)
    requested = replace(index.get_face(faces[0]), weight=weight, italic=False, variant="")
    description = describe_face(index, index.select_nearest_style(faces, requested), requested)
    preview_face = index.get_face(description.preview.face)
    assert description.preview.name == preview_face.name
    assert abs(preview_face.weight - weight) <= 100 and not preview_face.italic
    assert "packages.debian.org" not in description.alternative.url
