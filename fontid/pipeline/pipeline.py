"""From an image to its result. Start here: the first three methods are the whole pipeline."""

import os
from dataclasses import replace

from fontid.catalogue.library import Library
from fontid.detection.candidates import LineSearch, rectify_proposals
from fontid.detection.config import MAX_LINES
from fontid.detection.generators import LINE_GENERATORS, crop_whole_image
from fontid.detection.recognised_line import RecognisedLine
from fontid.detection.recogniser import Recogniser
from fontid.detection.script_classifier import ScriptClassifier
from fontid.detection.selection import select_declared_crop, select_lines
from fontid.inference.architectures import RECTIFIER
from fontid.inference.model import Model
from fontid.inference.ocr import Ocr
from fontid.inference.rectifier import Rectifier
from fontid.io.image import LoadedImage, is_blank
from fontid.io.loader import ImageSource, load_image
from fontid.matching.answers import Answer
from fontid.matching.classifier import Classifier
from fontid.matching.embedding import embed_line
from fontid.matching.grouping import group_lines
from fontid.pipeline.config import PipelineConfig
from fontid.pipeline.matchers import IndexMatcher, Matchers
from fontid.pipeline.regions import SizedRegion, build_declared_region, build_region, build_result
from fontid.pipeline.request import Request
from fontid.pipeline.results import Result
from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.scripts import Script
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback, ignore_progress
from fontid.utils.stage_log import log_stage, logger

_MAX_SEARCHED_LINES = 150  # With `Request.find`.
_MAX_CROP_LINES = 4  # With `Request.crop`, of which the largest is used.
_MAX_TILE_ASPECT_RATIO = 1.6
_MIN_TILE_LINE_SIZE = 0.5  # As a fraction of the image's height.


class Pipeline:
    """The stages for one model. Any number of threads may share it."""

    def identify_source(
        self, source: ImageSource, request: Request
    ) -> tuple[Result, LoadedImage | None]:
        """Return the result for `source`, and its pixels unless the result is an error."""
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "-"
        logger.debug("image %r", name)
        try:
            with log_stage("load"):
                image = self._load_image(source, request)
        except FontidError as error:
            return Result(name, "error", message=str(error)), None
        regions = self._answer_declared_fonts(image, request)
        lines = self.find_requested_lines(image, request)
        by_matcher = self.matchers.group_by_matcher(lines, is_crop=request.crop)
        for matcher, matcher_lines in by_matcher.items():
            if isinstance(matcher, IndexMatcher):
                answers = self.match_lines(matcher, matcher_lines, request.top)
            else:
                answers = _classify_lines(matcher, image, matcher_lines, request) if matcher else []
            regions += [build_region(image, answer) for answer in answers]
        return build_result(name, image, request, regions, lines, None in by_matcher), image

    def search_lines(self, search: LineSearch) -> None:
        """Detect, rectify and recognise: select the best of every generator's line candidates."""
        for generator in self.config.detection.generators:
            with log_stage(f"detect ({generator})"):
                proposals = LINE_GENERATORS[generator](search)
            if proposals:
                with log_stage("rectify"):
                    rectified = rectify_proposals(proposals, self.rectifier)
                with log_stage("recognise"):
                    recognised = self.recogniser.recognise_proposals(rectified, search.max_lines)
                select_lines(search, generator, recognised)

    def match_lines(
        self, matcher: IndexMatcher, lines: list[RecognisedLine], top: int
    ) -> list[Answer]:
        """Embed, group, rank and describe: return an answer for each font among `lines`."""
        with log_stage("embed"):
            embedded = [embed_line(line, matcher.scorer, self.config.embedding) for line in lines]
        with log_stage("group"):
            groups = group_lines(embedded, matcher.scorer, self.config.grouping)
        with log_stage("rank"):
            rankings = matcher.ranker.rank_groups(groups)
        with log_stage("describe"):
            return [matcher.describer.describe_ranking(ranking, top) for ranking in rankings]

    def __init__(
        self,
        model: Model,
        library: Library | None = None,
        *,
        only_mine: bool = False,
        only_free: bool = False,
        threads: int | None = None,
        on_progress: ProgressCallback = ignore_progress,
        config: PipelineConfig = PipelineConfig(),
    ) -> None:
        """`threads` is the thread count of each network; by default, the number of cores."""
        self.config, self.ocr = config, Ocr(threads)
        directory = Model.open(RECTIFIER.name).directory
        self.rectifier = Rectifier(directory, config.rectification)
        self.matchers = Matchers(
            model,
            library,
            config.ranking,
            only_mine=only_mine,
            only_free=only_free,
            threads=threads,
            on_progress=on_progress,
        )
        self.recogniser = Recogniser(
            self.ocr, ScriptClassifier(directory), self.matchers.encoder, config.recognition
        )

    def _load_image(self, source: ImageSource, request: Request) -> LoadedImage:
        """A classifier is asked for its own prediction, so it is not told a document's fonts."""
        image = load_image(source, request.box, request.page)
        return replace(image, embedded_texts=()) if self.matchers.classifier else image

    def _answer_declared_fonts(self, image: LoadedImage, request: Request) -> list[SizedRegion]:
        """Return a region for each font that a PDF or an SVG names for the requested text."""
        if not (texts := request.select_lines(image.embedded_texts)):
            return []
        from fontid.pipeline.declared_fonts import resolve_declared_fonts

        with log_stage("resolve declared fonts"):
            fonts = resolve_declared_fonts(texts, image, self.matchers, self.rectifier)
        regions = []
        for font in fonts:
            answer = font.answer
            if not answer and font.matcher and font.lines:  # A filter excludes the declared font.
                answer = self.match_lines(font.matcher, font.lines[:1], request.top)[0]
            if answer:
                regions.append(build_declared_region(image, font.texts, answer))
        return regions

    def find_lines(
        self,
        pixels: Uint8Image,
        max_lines: int = MAX_LINES,
        *,
        is_crop: bool = False,
        is_document_page: bool = False,
    ) -> list[RecognisedLine]:
        """Return up to `max_lines` lines of the RGB `pixels`, the most prominent first.

        With `is_crop`, return exactly one, legible or not.
        """
        search = LineSearch(
            pixels, max_lines, self.config.detection, self.ocr, is_crop, is_document_page
        )
        self.search_lines(search)
        lines = [select_declared_crop(search)] if is_crop else search.lines
        return list(map(self.recogniser.restore_vowels, lines))

    def find_requested_lines(self, image: LoadedImage, request: Request) -> list[RecognisedLine]:
        """Return the lines in the pixels of `image` that `request` is about."""
        pixels, is_specific = image.searchable_pixels, request.find or request.text or request.crop
        if pixels is None or is_blank(pixels):
            return []
        if is_specific and request.select_lines(image.embedded_texts):
            return []
        classifier, sides = self.matchers.classifier, pixels.shape[:2]
        is_tile_shaped = max(sides) < _MAX_TILE_ASPECT_RATIO * min(sides)
        if request.crop and classifier and classifier.takes_tiles and is_tile_shaped:
            return [RecognisedLine(crop_whole_image(pixels), (request.text or "")[:1], 1)]
        max_lines = _MAX_SEARCHED_LINES if request.find else MAX_LINES
        max_lines = _MAX_CROP_LINES if request.crop else max_lines
        lines = request.select_lines(
            self.find_lines(
                pixels, max_lines, is_crop=request.crop, is_document_page=bool(image.embedded_texts)
            )
        )
        if request.text and lines:
            corrected = replace(lines[0], text=request.text, confidence=1)
            return [corrected.assign_script(Script.detect(request.text))]
        return [
            replace(line, requested_words=request.find_requested_words(line.text))
            for line in lines[:MAX_LINES]
        ]

    def rectify_whole_image(self, pixels: Uint8Image) -> TextLine:
        """Return the RGB `pixels` rectified as one line, without detection or recognition."""
        return self.rectifier.rectify_line(crop_whole_image(pixels, self.config.detection))


def _classify_lines(
    classifier: Classifier, image: LoadedImage, lines: list[RecognisedLine], request: Request
) -> list[Answer]:
    """Classify `lines`; but an image that is one character goes to SwordNet whole."""
    first = lines[0]
    fills_image = request.crop or first.line.size > _MIN_TILE_LINE_SIZE * len(image.pixels)
    with log_stage("classify"):
        if classifier.takes_tiles and len(lines) == 1 and len(first.text) < 2 and fills_image:
            return [classifier.classify_character(image.pixels, first.text, request.top)]
        return classifier.classify_lines(lines, request.top)
