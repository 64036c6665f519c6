"""The configuration of every stage. Benchmarks change it to measure one generator at a time."""

from dataclasses import dataclass

from fontid.detection.config import DetectionConfig
from fontid.detection.recogniser import RecognitionConfig
from fontid.inference.rectifier import RectificationConfig
from fontid.matching.embedding import EmbeddingConfig
from fontid.matching.features import RankingConfig
from fontid.matching.grouping import GroupingConfig


@dataclass(frozen=True)
class PipelineConfig:
    """One configuration for each stage, in pipeline order."""

    detection: DetectionConfig = DetectionConfig()
    rectification: RectificationConfig = RectificationConfig()
    recognition: RecognitionConfig = RecognitionConfig()
    embedding: EmbeddingConfig = EmbeddingConfig()
    grouping: GroupingConfig = GroupingConfig()
    ranking: RankingConfig = RankingConfig()
