"""The registry of architectures. Other modules test these traits, never an architecture's name.

The command line imports this module, so it must not import numpy or torch.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """A network architecture's name and traits."""

    name: str  #: As stored in `model.json` and given to `--arch`.
    has_index: bool = False  #: Whether it searches an index of faces, which needs no training.
    is_classifier: bool = False  #: Whether it predicts the fixed classes that it was trained on.
    takes_tiles: bool = False  #: Whether its input is one character, and not a patch of a line.
    takes_fonts_and_data: bool = False  #: Whether `train` accepts --fonts together with --data.
    is_pretraining: bool = False  #: Whether `pretrain` trains it, instead of `train`.

    @property
    def can_identify(self) -> bool:
        """Whether its models identify fonts."""
        return self.has_index or self.is_classifier

    def __str__(self) -> str:
        return self.name


ENCODER = Architecture("encoder", has_index=True)
DEEPFONT = Architecture("deepfont", is_classifier=True)
DEEPFONT_MINI = Architecture("deepfont-mini", is_classifier=True)
SWORDNET = Architecture("swordnet", is_classifier=True, takes_tiles=True)
#: Its name is also that of its bundled model.
RECTIFIER = Architecture("leveller", takes_fonts_and_data=True)
AUTOENCODER = Architecture("autoencoder", is_pretraining=True)

ARCHITECTURES = {
    architecture.name: architecture
    for architecture in (ENCODER, DEEPFONT, DEEPFONT_MINI, SWORDNET, RECTIFIER, AUTOENCODER)
}
#: The choices of `train --arch`.
TRAINABLE_ARCHITECTURES = {
    name: architecture
    for name, architecture in ARCHITECTURES.items()
    if not architecture.is_pretraining
}
