"""Holding designs out of training, to measure how a model generalises."""

from collections.abc import Sequence

from fontid.typefaces.face import Face


def split_faces(faces: Sequence[Face], held_out_designs: set[str]) -> tuple[list[Face], list[str]]:
    """Return the `faces` to train on, and those of `held_out_designs` that stay held out, sorted.

    A design that shares a face's name with a training design is trained on too: the condensed
    width of Asap would otherwise leak Asap Condensed.
    """
    training_names = {face.name for face in faces if face.design not in held_out_designs}
    designs = held_out_designs - {face.design for face in faces if face.name in training_names}
    return [face for face in faces if face.design not in designs], sorted(designs)
