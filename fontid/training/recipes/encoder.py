"""The encoder's recipe: each letter must select its face from among hard negatives."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fontid.inference.architectures import ENCODER
from fontid.inference.model import Model
from fontid.preprocessing import strips
from fontid.synthesis.phrases import filter_renderable_faces
from fontid.synthesis.simulator import Simulator
from fontid.training.data.encoder_batches import EncoderBatch, EncoderBatchSource
from fontid.training.data.encoder_targets import EncoderTargets, compute_targets, standardise_strips
from fontid.training.data.face_split import split_faces
from fontid.training.data.strip_augmentation import augment_strips, create_textures
from fontid.training.devices import gather_across_processes, to_device
from fontid.training.networks.conversion import convert_encoder_weights
from fontid.training.networks.encoder import (
    DISTORTION_COUNT,
    LETTER_EMBEDDING_SIZE,
    STYLE_SIZE,
    EncoderNetwork,
)
from fontid.training.options import TrainingOptions
from fontid.training.recipes.base import Recipe, StepOutput
from fontid.typefaces.collection import select_distinct_faces, select_held_out_designs
from fontid.typefaces.face import Face
from fontid.typefaces.groups import get_typeface_name
from fontid.typefaces.letters import SCRIPTS, LetterClasses, get_canonical_letters
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback

# The mean number that is scored. The total is fixed, so that processes can all-gather them.
_LETTERS_PER_STRIP = 8
_MEMORY_UPDATE_RATE = 0.25
_CANDIDATE_COUNT = 192  # The faces that a strip is scored against: its face and hard negatives.
_WHITENING_INTERVAL = 50  # Steps.
_MAX_WHITENING_FACES = 1500
_MASKED_LOGIT = -1e4
_TYPICAL_DISTORTION = 0.07


class _LetterObservations(NamedTuple):
    """The L letters of the last batch, detached from the graph."""

    classes: Tensor  #: (L,)
    memory_rows: Tensor  #: (L,); 0 for a letter that must not update the memory.
    embeddings: Tensor  #: (L, LETTER_EMBEDDING_SIZE)
    centred_shapes: Tensor  #: (L, SHAPE_SIZE); zero for padding.


class EncoderRecipe(Recipe):
    """Classify faces from the whole strip, from each letter alone, and from all letters together.

    A letter is scored against glyph embeddings computed from a memory bank, which holds a running
    mean of that letter's embeddings in each face. The index represents a face in the same way, so
    the network need not memorise faces. As in a search, the style selects the candidates, so the
    cost of a step is independent of the number of faces. All shapes are known to the host, so no
    step synchronises with the device. The other families of a strip's typeface, such as its clones,
    are not negatives.

    The faces of `simulator` are the classes. `held_out_designs` is only recorded in `model.json`.
    `width` and `layout`, which has keys of LAYOUT_OPTIONS, are passed to `EncoderNetwork`.
    """

    network: EncoderNetwork
    batch_source: EncoderBatchSource
    memory: Tensor  #: Row 0 stays zero, and represents a letter that a face lacks.
    memory_rows: Tensor  #: (faces, letters): the row of `memory`.
    lacks_script: Tensor  #: (scripts, faces)
    family_ids: Tensor  #: (faces,)
    typeface_ids: Tensor  #: (faces,)
    textures: Tensor  #: For `augment_strips`.
    catalogue_faces: Sequence[Face] = ()  #: The faces to index, including the held-out ones.
    default_step_count = 25_000
    is_compilable = True
    _observations: _LetterObservations

    def __init__(
        self,
        simulator: Simulator,
        held_out_designs: Sequence[str],
        width: float,
        batch_size: int | None,
        layout: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        faces, letters = simulator.faces, LetterClasses(get_canonical_letters(" ".join(SCRIPTS)))
        if len(faces) < 2:
            raise FontidError(f"Training needs at least two fonts, got {len(faces)}.")
        self.batch_size = batch_size or min(192, 32 + len(faces))
        network_options: dict[str, Any] = {
            "width": width,
            "letters": len(letters),
            "measures": True,
            "spelling": True,
            **(layout or {}),
        }
        self.network = EncoderNetwork(**network_options)
        self.batch_source = EncoderBatchSource(simulator, letters, self.batch_size)
        self.faces = nn.Parameter(torch.randn(len(faces), STYLE_SIZE) * 0.1)  # Style prototypes.
        self.log_scales = nn.Parameter(torch.tensor([24.0, 0.3]).log())

        has_letter = torch.zeros(len(faces), len(letters), dtype=torch.bool)
        classes_by_scripts = {
            scripts: letters.get_script_classes(scripts)
            for scripts in {face.scripts for face in faces}
        }
        for row, face in zip(has_letter, faces, strict=True):
            row[classes_by_scripts[face.scripts]] = True
        memory_rows = has_letter.flatten().cumsum(0).view_as(has_letter) * has_letter
        self.register_buffer("memory_rows", memory_rows, persistent=False)
        memory = torch.zeros(int(has_letter.sum()) + 1, LETTER_EMBEDDING_SIZE)
        self.register_buffer("memory", memory)
        lacks_script = [[script not in face.scripts for face in faces] for script in SCRIPTS]
        self.register_buffer("lacks_script", torch.tensor(lacks_script), persistent=False)
        family_ids = _assign_ids([face.family for face in faces])
        self.register_buffer("family_ids", family_ids, persistent=False)
        typeface_ids = _assign_ids([get_typeface_name(face.design) for face in faces])
        self.register_buffer("typeface_ids", typeface_ids, persistent=False)
        self.register_buffer("textures", create_textures(simulator.backgrounds), persistent=False)
        self.rendered_face_count, self._letters, self._step_count = len(faces), letters, 0
        self.description = {
            "architecture": ENCODER.name,
            "options": network_options,
            "labels": [face.name for face in faces],
            "held_out": sorted(held_out_designs),
            "input": [1, strips.HEIGHT, None],
            "preprocessing": {
                "size": strips.SIZE,
                "baseline": strips.BASELINE,
                "letters": letters.letters,
            },
        }

    @staticmethod
    def from_options(options: TrainingOptions) -> "EncoderRecipe":
        """Create the recipe for `options.fonts`."""
        fonts = filter_renderable_faces(options.fonts)
        designs = select_held_out_designs(fonts.require_faces())
        faces, held_out_designs = split_faces(select_distinct_faces(fonts.faces, SCRIPTS), designs)
        simulator = Simulator(faces, options.backgrounds, options.emblems)
        recipe = EncoderRecipe(
            simulator, held_out_designs, options.width, options.batch_size, options.layout
        )
        recipe.catalogue_faces, recipe.skipped = fonts.faces, fonts.skipped
        return recipe

    def load_pretrained(self, model: Model, weights: dict[str, Tensor], layer_count: int) -> None:
        """Load all `weights`, converted to the current letters and outputs."""
        self.network.load_state_dict(convert_encoder_weights(weights, self.network))

    def augment_batch(self, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        """Warp and degrade the strips of `batch`, an `EncoderBatch`'s tensors."""
        return augment_strips(EncoderBatch(*batch), self.textures)

    def sample_inputs(self, rng: Random) -> FloatArray:
        """Return the standardised strips of a batch from `rng`."""
        return self.batch_source.sample_inputs(rng)

    def _embed_batch(
        self, batch: EncoderBatch[Tensor], labels: EncoderTargets
    ) -> tuple[Tensor, ...]:
        """Return the strips' styles, the letters' embeddings, and the network's other outputs."""
        classes, strip_indices = labels.letter_classes, labels.strip_indices
        outputs = self.network(standardise_strips(batch.images))
        style, shape, *other_outputs = (output.float() for output in outputs)
        with torch.autocast(classes.device.type, enabled=False):
            pooled = (labels.column_weights @ shape).flatten(0, 1)
            centred = (
                pooled.index_select(0, labels.span_indices) - self.network.letter_means[classes]
            )
            maps = functional.embedding(classes, self.network.letter_maps.flatten(1))
            maps = maps.view(len(classes), -1, LETTER_EMBEDDING_SIZE)
            embeddings = (centred[:, None] @ maps)[:, 0]
        memory_rows = self.memory_rows[batch.face_indices[strip_indices], classes]
        self._observations = _LetterObservations(
            classes,
            memory_rows * (labels.is_valid & batch.is_plain[strip_indices]),
            embeddings.detach(),
            centred.detach() * labels.is_valid[:, None],
        )
        return functional.normalize(style.mean(1)), embeddings, *other_outputs

    def _find_non_negatives(self, batch: EncoderBatch[Tensor]) -> Tensor:
        """Return (N, faces): which lack a strip's script, or are another family of its typeface."""
        targets = batch.face_indices[:, None]
        is_same_typeface = self.typeface_ids[targets] == self.typeface_ids
        is_other_family = self.family_ids[targets] != self.family_ids
        return self.lacks_script[batch.script_indices] | (is_same_typeface & is_other_family)

    def forward(self, *tensors: Tensor) -> StepOutput:
        """Return the loss, and the predicted and target faces, for an `EncoderBatch`'s tensors."""
        batch = EncoderBatch(*tensors)
        targets, is_excluded = batch.face_indices, self._find_non_negatives(batch)
        labels = compute_targets(batch, self._letters, _LETTERS_PER_STRIP * len(targets))
        strip_indices, classes = labels.strip_indices, labels.letter_classes
        styles, embeddings, class_logits, distortions, spelling_logits = self._embed_batch(
            batch, labels
        )
        with torch.autocast(targets.device.type, enabled=False):
            style_scale, line_scale = self.log_scales.exp()
            style_logits = styles @ functional.normalize(self.faces).T * style_scale
            style_logits = style_logits.masked_fill(is_excluded, _MASKED_LOGIT)
            candidates = _sample_candidates(style_logits.detach(), targets)
            is_excluded = is_excluded.gather(1, candidates)

            glyphs = self.memory[self.memory_rows[candidates[strip_indices], classes[:, None]]]
            glyphs = functional.normalize(glyphs @ self.network.key_maps[classes], dim=2)
            has_glyph = (glyphs[:, :, 0] != 0) & ~is_excluded[strip_indices]
            letter_logits = (glyphs @ embeddings[:, :, None])[:, :, 0]
            is_scored = labels.is_valid & has_glyph[:, 0]
            letter_loss = -letter_logits.masked_fill(~has_glyph, _MASKED_LOGIT).log_softmax(1)[:, 0]

            # A candidate that lacks a letter gets the mean logit of the other candidates.
            logit_sums = letter_logits.sum(1, keepdim=True)
            mean_logits = logit_sums / has_glyph.sum(1, keepdim=True).clamp(min=1)
            terms = letter_logits.where(has_glyph, mean_logits) * is_scored[:, None]
            line_logits = terms.new_zeros(candidates.shape).index_add(0, strip_indices, terms)
            line_logits = (line_logits * line_scale).masked_fill(is_excluded, _MASKED_LOGIT)

            text_mask = labels.column_classes[:, ::2] < self._letters.gap
            class_logits = class_logits.flatten(0, 1)
            loss = (
                (letter_loss * is_scored).sum() / labels.is_valid.sum().clamp(min=1)
                - 0.5 * line_logits.log_softmax(1)[:, 0].mean()
                + 0.4 * functional.cross_entropy(style_logits, targets)
                + 0.7 * functional.cross_entropy(class_logits, labels.column_classes.flatten())
                + 3 * functional.binary_cross_entropy_with_logits(spelling_logits, labels.spelling)
                + 0.2 * _compute_distortion_loss(distortions, batch.distortions, text_mask)
            )
        # Reversed, so that a negative wins a tie and an empty memory scores zero accuracy.
        best_columns = line_logits.flip(1).argmax(1, keepdim=True)
        return loss, candidates.flip(1).gather(1, best_columns)[:, 0], targets

    @torch.no_grad()
    def finish_step(self) -> None:
        """Update the memory and the letter means from all processes, and periodically whiten."""
        classes, memory_rows, embeddings, centred = map(gather_across_processes, self._observations)
        self._update_memory(memory_rows, embeddings)
        one_hot = functional.one_hot(classes, len(self.network.letter_means)).T.float()
        self.network.letter_means += one_hot @ centred / (20 * one_hot.sum(1, keepdim=True) + 40)
        self._step_count += 1
        if self._step_count % _WHITENING_INTERVAL == 0:
            self._update_whitening()

    def _update_memory(self, rows: Tensor, embeddings: Tensor) -> None:
        """Move each of `rows` towards only its first embedding, so that all processes agree."""
        previous = self.memory[rows]
        is_duplicate = (rows[:, None] == rows).tril(-1).any(1)
        rates = torch.where(previous[:, 0] == 0, 1, _MEMORY_UPDATE_RATE)
        rates = rates * (~is_duplicate & (rows > 0))
        self.memory.index_add_(0, rows, (embeddings - previous) * rates[:, None])

    @torch.no_grad()
    def warm_start(self, device: torch.device, on_progress: ProgressCallback) -> None:
        """Fill the memory and the style prototypes on `device`, as a model does not store them."""
        self.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.faces.mul_(1e-3)
        means, maps = self.network.letter_means, self.network.letter_maps
        offsets, letter_counts = torch.zeros_like(means), torch.zeros_like(means[:, :1])
        for done_count, arrays in enumerate(self.batch_source.generate_specimen_batches(), 1):
            batch = EncoderBatch(*to_device(arrays, device))
            labels = compute_targets(batch, self._letters, batch.span_classes.shape[1])
            self.faces.index_add_(0, batch.face_indices, self._embed_batch(batch, labels)[0])
            classes, memory_rows, embeddings, centred = self._observations
            self._update_memory(memory_rows, embeddings)
            offsets.index_add_(0, classes, centred)
            letter_counts.index_add_(0, classes, labels.is_valid[:, None].float())
            on_progress(done_count, len(self.batch_source.face_script_pairs), "faces")
        # Letters that the pretrained network lacks start far from their means, so recentre.
        offsets /= letter_counts + 20
        means += offsets
        for letter_class, shift in enumerate((offsets[:, None] @ maps)[:, 0]):
            rows = self.memory_rows[:, letter_class]
            self.memory.index_add_(0, rows, -shift * (self.memory[rows, :1] != 0))
        self._update_whitening()
        self.train()

    def _update_whitening(self) -> None:
        """Set `key_maps` to each letter's second-moment matrix to the power -1/4.

        Without whitening, half of the dimensions go unused. Full whitening amplifies noise, which
        slows training.
        """
        rows = self.memory_rows[:: 1 + len(self.memory_rows) // _MAX_WHITENING_FACES].T
        directions = functional.normalize(self.memory[rows], dim=2)
        moments = directions.mT @ directions
        mean_variance = moments.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + 1e-9
        identity = torch.eye(LETTER_EMBEDDING_SIZE, device=moments.device)
        max_eigenvalue = LETTER_EMBEDDING_SIZE + 0.1
        regularised = (moments / mean_variance + 0.1 * identity) / max_eigenvalue
        root = _compute_square_roots(regularised, identity)[0]
        self.network.key_maps.copy_(_compute_square_roots(root, identity)[1] / max_eigenvalue**0.25)


def _assign_ids(names: Sequence[str]) -> Tensor:
    """Return an integer for each of `names`, which is equal for equal names."""
    ids = {name: index for index, name in enumerate(names)}
    return torch.tensor([ids[name] for name in names])


def _sample_candidates(style_logits: Tensor, targets: Tensor) -> Tensor:
    """Return face indices (N, K): the target, then hard negatives by Gumbel top-k sampling."""
    noise = (-torch.rand_like(style_logits).clamp(1e-9, 1 - 1e-7).log()).log()
    scores = (style_logits - 1.5 * noise).scatter(1, targets[:, None], -_MASKED_LOGIT)
    return scores.topk(min(_CANDIDATE_COUNT, scores.shape[1])).indices


def _compute_square_roots(matrices: Tensor, identity: Tensor) -> tuple[Tensor, Tensor]:
    """Return the square roots of `matrices`, whose eigenvalues are at most 1, and their inverses.

    It uses the Newton-Schulz iteration, because `eigh` would synchronise with a GPU.
    """
    root, inverse = matrices, identity.expand_as(matrices)
    for _ in range(12):
        update = 1.5 * identity - 0.5 * inverse @ root
        root, inverse = root @ update, update @ inverse
    return root, inverse


def _compute_distortion_loss(outputs: Tensor, targets: Tensor, text_mask: Tensor) -> Tensor:
    """Return the squared error of the distortions, plus a Laplace loss on their expected errors.

    Most lines are undistorted, so under a robust loss the network would always predict zero.
    """
    predictions = outputs[..., :DISTORTION_COUNT] * 0.1
    log_errors = outputs[..., DISTORTION_COUNT:] * 0.5 - 2.5
    residuals = predictions - targets[:, None]
    uncertainty_loss = residuals.detach().abs() * (-log_errors).exp() + log_errors + 4
    loss = (residuals / _TYPICAL_DISTORTION).square() + 0.1 * uncertainty_loss
    return (loss.sum(2) * text_mask).sum() / text_mask.sum().clamp(min=1)
