"""What a model matches each script with. Each is loaded when a line first needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from fontid.catalogue.index import FaceIndex
from fontid.catalogue.library import Library
from fontid.catalogue.merged_index import MergedIndexes
from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.encoder import Encoder, ScriptEncoder
from fontid.inference.model import Model
from fontid.matching.calibration import Calibration
from fontid.matching.classifier import Classifier
from fontid.matching.features import RankingConfig
from fontid.matching.ranking import Ranker
from fontid.matching.scoring import Scorer
from fontid.pipeline.describer import Describer
from fontid.typefaces.scripts import Script
from fontid.utils.progress import ProgressCallback


@dataclass(frozen=True, eq=False)
class IndexMatcher:
    """The stages that search one script's index."""

    scorer: Scorer
    ranker: Ranker
    describer: Describer

    @property
    def index(self) -> FaceIndex:
        return self.scorer.index


class Matchers:
    """An encoder has an `IndexMatcher` for each of its scripts, and a classifier for Chinese."""

    def __init__(
        self,
        model: Model,
        library: Library | None,
        config: RankingConfig,
        *,
        only_mine: bool,
        only_free: bool,
        threads: int | None,
        on_progress: ProgressCallback,
    ) -> None:
        model.check_can_identify(filtered=only_mine or only_free)
        self.only_mine, self.only_free, self._config = only_mine, only_free, config
        self.classifier = None if model.has_index else Classifier(model, threads)
        self.indexes = MergedIndexes(model, library, on_progress) if model.has_index else None
        self.encoder = Encoder(model, threads) if model.has_index else None
        if self.indexes:
            self.indexes.require_faces(only_mine, only_free)
            self._calibration = Calibration.load(model)
        self.get_index_matcher = cache(self._build_index_matcher)
        self._get_chinese_classifier = cache(lambda: Classifier(Model.open("chinese"), threads))

    def _build_index_matcher(self, script: str) -> IndexMatcher | None:
        """Return None if no face of `script` is in the index and passes the filters."""
        if not self.indexes or not self.encoder or script not in self.encoder.letters.scripts:
            return None
        if not (index := self.indexes.get(script)):
            return None
        listed = index.build_filter_mask(only_mine=self.only_mine, only_free=self.only_free)
        if not listed.any():
            return None
        scorer = Scorer(
            index,
            ScriptEncoder(self.encoder, script),
            self._calibration,
            index.build_filter_mask(),
            listed if self.only_mine or self.only_free else None,
        )
        ranker = Ranker(scorer, self._config, only_free=self.only_free)
        return IndexMatcher(scorer, ranker, Describer(scorer, only_free=self.only_free))

    def get_matcher(self, script: Script) -> IndexMatcher | Classifier | None:
        """Return the matcher for text in `script`, or None if the model cannot match it."""
        if self.classifier:  # A classifier's script is known only if its classes are our styles.
            is_supported = script is Script.CHINESE or not self.classifier.predicts_styles
            return self.classifier if is_supported else None
        if script is Script.CHINESE:
            return self._get_chinese_classifier()
        return self.get_index_matcher(script.value)

    def group_by_matcher(
        self, lines: Sequence[RecognisedLine], *, is_crop: bool
    ) -> dict[IndexMatcher | Classifier | None, list[RecognisedLine]]:
        """Return the `lines` of each matcher. A classifier takes a declared crop in any script."""
        groups: dict[IndexMatcher | Classifier | None, list[RecognisedLine]] = {}
        for line in lines:
            matcher = self.classifier if is_crop and self.classifier else None
            groups.setdefault(matcher or self.get_matcher(line.script), []).append(line)
        return groups
