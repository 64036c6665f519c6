"""Converting a pretrained model's weights to the current network, once, when they are loaded."""

import torch
from torch import Tensor

from fontid.training.networks.encoder import EncoderNetwork
from fontid.training.networks.rectifier import RectifierNetwork

Weights = dict[str, Tensor]

_NEW_BLOCK_GAIN = 0.05
_NEW_OUTPUT_GAIN = 0.01
_NEW_LETTER_LOGIT_PENALTY = 3


def convert_encoder_weights(pretrained: Weights, network: EncoderNetwork) -> Weights:
    """Return a state dict with which `network` approximates the encoder `pretrained`.

    The pretrained letters must be a prefix of `network`'s. What the pretrained model lacks (the
    last block, letters, outputs) is initialised so that it has little effect.
    """
    initial, converted = network.state_dict(), dict(pretrained)
    gain_key = f"trunk.{len(network.trunk) - 1}.0.1.weight"
    if gain_key not in pretrained:
        converted[gain_key] = torch.full_like(initial[gain_key], _NEW_BLOCK_GAIN)
    if len(pretrained["read.bias"]) == network.read.out_channels:
        return initial | converted

    # A new letter starts as a less probable copy of the class "other character".
    old_letter_count, classes = len(pretrained["letter_means"]), torch.arange(network.class_count)
    old_classes = classes.clamp(max=old_letter_count)
    old_classes[-1] = old_letter_count + 1
    is_new = (old_classes == old_letter_count) & (classes < network.class_count - 2)
    for key, penalty in (("read.weight", 0), ("read.bias", _NEW_LETTER_LOGIT_PENALTY)):
        rows = pretrained[key][torch.cat([old_classes, old_classes + old_letter_count + 2])]
        rows[is_new.repeat(2)] -= penalty
        converted[key] = torch.cat([rows, initial[key][len(rows) :] * _NEW_OUTPUT_GAIN])
    for key in ("letter_maps", "letter_means", "key_maps"):
        mean = pretrained[key].mean(0, keepdim=True).expand_as(initial[key][old_letter_count:])
        converted[key] = torch.cat([pretrained[key], mean])
    return initial | converted


def convert_rectifier_weights(pretrained: Weights, network: RectifierNetwork) -> Weights:
    """Return `pretrained`, with `network`'s initial weights for any output rows that it lacks."""
    return {
        key: torch.cat([pretrained[key], initial[len(pretrained[key]) :]])
        if initial.dim()
        else pretrained[key]
        for key, initial in network.state_dict().items()
    }
