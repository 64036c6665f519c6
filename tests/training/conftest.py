import pytest
from helpers import CABIN_BOLD, LECKERLI, STANDARD, YANONE, render_poster, render_text_image

import fontid

FONTS = [CABIN_BOLD, LECKERLI, STANDARD, YANONE]


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    """A directory with the datasets `lines` and `glyphs`, and unlabelled images in `real`."""
    root = tmp_path_factory.mktemp("training")
    fontid.render(root / "lines", FONTS, per_font=100, augment="standard", file_format="webdataset")
    fontid.render(root / "glyphs", FONTS, per_font=52, augment="none", glyphs=True, validation=0.2)
    (root / "real").mkdir()
    render_poster().save(root / "real" / "poster.png")
    render_text_image().save(root / "real" / "crop.png")
    return root
