"""The recognise stage: the text and the script of a rectified line.

The encoder decodes plain Latin faster than PP-OCR does, and knows Cyrillic and Greek better.
PP-OCR reads the words that the encoder is unsure of, and every other line.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from fontid.detection.candidates import Proposal
from fontid.detection.monograms import fit_monogram, repeat_line
from fontid.detection.recognised_line import RecognisedLine
from fontid.detection.script_classifier import ScriptClassifier
from fontid.inference.encoder import Encoder, ScriptEncoder
from fontid.inference.ocr import Ocr
from fontid.inference.text_decoder import Space, decode_text
from fontid.preprocessing import strips
from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.letters import LATIN
from fontid.typefaces.scripts import Script

_VOWELS = "aeouyAEOUY"
_X_HEIGHT = 0.78  # In cap heights; accents are above it.


@dataclass(frozen=True)
class RecognitionConfig:
    """Thresholds of the recognise stage. Confidences are from 0 to 1."""

    # Decoding Latin with the encoder.
    min_latin_logit: float = 3  #: For each of the rectifier's text, upright and Latin logits.
    min_decoding_confidence: float = 0.4  #: Of every column, for PP-OCR to be skipped.
    uncertain_confidence: float = 0.5  #: PP-OCR reads the words with a column below this.
    max_uncertain_fraction: float = 0.7  #: Of the line's length; above it, PP-OCR reads it all.
    reliable_ocr_confidence: float = 0.97
    decoded_confidence: float = 0.995  #: What a decoded line is given.

    # Telling Cyrillic and Greek from Latin.
    certain_script_probability: float = 0.99
    outlier_probability: float = 0.02  #: Of a column that fits no letter of the line's script.
    min_script_lead: float = 10  #: Over Latin, in log likelihood.
    min_script_lead_per_column: float = 0.15
    min_letter_probability: float = 0.64  #: Letters of unknown scripts average about 0.5.
    legible_confidence: float = 0.9

    min_monogram_confidence: float = 0.3  #: A single letter above this is also read repeated.
    min_vowel_probability: float = 0.8  #: Of a dropped vowel, and of its line's text.


class Recogniser:
    """Without an `encoder`, as for the papers' networks, PP-OCR reads every line."""

    def __init__(
        self,
        ocr: Ocr,
        script_classifier: ScriptClassifier,
        encoder: Encoder | None = None,
        config: RecognitionConfig = RecognitionConfig(),
    ) -> None:
        self._ocr, self._script_classifier, self._config = ocr, script_classifier, config
        self._encoder = encoder
        self._latin_encoder = ScriptEncoder(encoder, LATIN) if encoder else None

    def recognise_proposals(
        self, rectified: list[tuple[Proposal, TextLine]], max_lines: int
    ) -> list[tuple[Proposal, RecognisedLine]]:
        """Recognise the lines of `rectified` in order, until `max_lines` of them are text."""
        results, text_count = [], 0
        for proposal, line in rectified:
            if text_count == max_lines:
                break
            recognised = self.recognise_line(line)
            if proposal.monogram:
                recognised = self._confirm_letter(recognised, proposal.line)
                recognised = fit_monogram(recognised, proposal.monogram)
            if proposal.original_colour is not None:
                line = replace(line, colour=proposal.original_colour)
                recognised = replace(recognised, line=line)
            results.append((proposal, recognised))
            text_count += recognised.is_text
        return results

    def recognise_line(self, line: TextLine) -> RecognisedLine:
        """Return the text of a rectified `line`, and the probability of each script."""
        if self._encoder and (text := self._decode_latin(self._encoder, line)):
            return RecognisedLine(line, text, self._config.decoded_confidence)
        recognised = self._script_classifier.classify_line(line, self._ocr.recognise_text(line))
        return self._resolve_script(self._encoder, recognised) if self._encoder else recognised

    def _decode_latin(self, encoder: Encoder, line: TextLine) -> str:
        """Return the text if it is certain once PP-OCR has read at most a part; else ""."""
        config = self._config
        logits = line.text_logit, line.upright_logit, -line.non_latin_logit
        # The gaps in a dewarped line are not those of the original, so its spaces are unreliable.
        if min(logits) < config.min_latin_logit or line.centreline.is_bent:
            return ""
        output = encoder.run_line(line)
        text, spaces, confidences = decode_text(output, encoder.letters, LATIN)
        if len(text) <= 2 or output.spelling is None:
            return ""
        if confidences.min() > config.min_decoding_confidence:
            return text
        uncertain = np.flatnonzero(confidences < config.uncertain_confidence)
        margin = strips.MARGIN // strips.COLUMN_WIDTH
        line_start = Space(0, margin, -1)
        line_end = Space(len(output.class_probabilities) - margin, 0, len(text))
        before = max((space for space in spaces if space.end < uncertain[0]), default=line_start)
        after = min((space for space in spaces if space.start > uncertain[-1]), default=line_end)
        end = after.start - (after is not line_end)  # Or its margin would show the next word.
        part = line.slice_columns(before.end * strips.COLUMN_WIDTH, end * strips.COLUMN_WIDTH)
        if part.length > config.max_uncertain_fraction * line.length:
            return ""
        words, confidence = self._ocr.recognise_text(part)
        if confidence < config.reliable_ocr_confidence or Script.detect(words) is not Script.LATIN:
            return ""
        return text[: before.text_index + 1] + words + text[after.text_index :]

    def _resolve_script(self, encoder: Encoder, recognised: RecognisedLine) -> RecognisedLine:
        """Choose among the encoder's scripts, and decode the line if PP-OCR took it for another."""
        config, letters, ocr_script = self._config, encoder.letters, Script.detect(recognised.text)
        is_certain = (
            recognised.confidence > config.reliable_ocr_confidence
            and recognised.script_probabilities.get(ocr_script, 0)
            > config.certain_script_probability
        )
        if is_certain or recognised.line.text_logit < 0 or len(letters.scripts) < 2:
            return recognised
        output = encoder.run_line(recognised.line)
        probabilities = output.class_probabilities
        by_script = {s: probabilities[:, letters.get_script_classes(s)] for s in letters.scripts}
        neutral = probabilities[:, letters.other :].sum(1) + config.outlier_probability
        likelihoods = {s: np.log(part.sum(1) + neutral).sum() for s, part in by_script.items()}
        script = max(likelihoods, key=likelihoods.__getitem__)
        is_letter = probabilities[:, letters.gap] < 0.5
        column_count = int(is_letter.sum())
        is_expected = recognised.script is Script.CYRILLIC  # That class includes Greek.
        min_lead = max(config.min_script_lead, config.min_script_lead_per_column * column_count)
        if likelihoods[script] - likelihoods[LATIN] < (1 if is_expected else min_lead):
            as_latin = {Script.LATIN: recognised.text_probability}
            return replace(recognised, script_probabilities=as_latin) if is_expected else recognised
        letter_probability = float(by_script[script][is_letter].max(1).sum() / max(column_count, 1))
        is_legible = letter_probability >= config.min_letter_probability
        if not is_legible and not is_expected:
            return recognised
        text = recognised.text
        if ocr_script is not Script(script) or recognised.confidence <= config.legible_confidence:
            text = decode_text(output, letters, script).text
        confidence = 0.85 + 0.15 * letter_probability if is_legible else letter_probability
        return replace(recognised, text=text, confidence=confidence).assign_script(Script(script))

    def _confirm_letter(self, recognised: RecognisedLine, unrectified: TextLine) -> RecognisedLine:
        """Raise the confidence of a single letter if PP-OCR reads three copies of it alike."""
        config, confidence = self._config, recognised.confidence
        is_uncertain = config.min_monogram_confidence < confidence <= config.legible_confidence
        if len(recognised.text) != 1 or not is_uncertain:
            return recognised
        # A descender misplaces the baseline of `unrectified`, and one letter can mislead the
        # rectifier, so either line may be the better one.
        repeats = [repeat_line(line, 3) for line in (unrectified, recognised.line)]
        confirmations = [
            repeated_confidence
            for text, repeated_confidence in map(self._ocr.recognise_text, repeats)
            if text.replace(" ", "").casefold() == 3 * recognised.text.casefold()
        ]
        error_probability = (1 - confidence) * (1 - max(confirmations, default=0))
        return replace(recognised, confidence=1 - error_probability)

    def restore_vowels(self, recognised: RecognisedLine) -> RecognisedLine:
        """Insert, without their accents, the vowels that PP-OCR drops for unknown accents."""
        encoder, min_probability = self._latin_encoder, self._config.min_vowel_probability
        if not encoder or recognised.script is not Script.LATIN:
            return recognised
        if recognised.confidence <= min_probability:
            return recognised
        encoding = encoder.encode_line(recognised.line, recognised.text)
        words, aligned = [list(word) for word in recognised.text.split()], encoding.spans
        counts = Counter(span.word_index for span in aligned)
        if not aligned or [counts[index] for index in range(len(words))] != list(map(len, words)):
            return recognised
        for span in reversed(encoder.decode_spans(encoding.output)):
            gaps = [max(other.start - span.end, span.start - other.end) for other in aligned]
            if span.probability < min_probability or not 0 <= min(gaps) <= strips.COLUMN_WIDTH:
                continue
            letter = span.letter
            if letter not in _VOWELS and not recognised.text.isascii():
                # Two accents can pass for an ascender, so decode again without them.
                strip = recognised.line.render_strip()
                accent_rows = int(strips.BASELINE - _X_HEIGHT * strips.SIZE)
                strip[:accent_rows, span.start : span.end] = np.median(strip[0])
                spans = encoder.decode_spans(encoder.encoder.run_strip(strip))
                letter = min(spans, key=lambda s: abs(s.start - span.start), default=span).letter
            if letter in _VOWELS:
                word_index = aligned[int(np.argmin(gaps))].word_index
                offset = sum(s.word_index == word_index and s.start < span.start for s in aligned)
                words[word_index].insert(offset, letter)
        return replace(recognised, text=" ".join(map("".join, words)))
