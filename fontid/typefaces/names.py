"""Parsing PostScript and PDF font names into family, weight, slant and variant."""

import re
from typing import NamedTuple

from fontid.typefaces.face import Face, normalise_name

_MAX_NAME_LENGTH = 200
_SUBSET_PREFIX = re.compile(r"^(?:[A-Z]{6}\+)+")
# Suffixes that PDF writers append: an encoding, a sequence number or a hash.
_GENERATED_SUFFIX = re.compile(
    r"(?:-(?:Identity-[HV]|WinCharSet\w*|OneByteIdentityH)|[*+][0-9a-fA-F]+|[-_.]\d{4,}|\.[to]tf)+$"
)
_GENERATED_NAME = re.compile(
    r"""(?: [a-z]? | [cfgrt]_?(?!059)\d+(?:_\d+)? | [\d_]+ | tt[0-9a-f]+(?:[to]\d\d)?
          | (?:cid)?font[-+_ ]?f?[\d_]* | font[0-9a-f]{6,} | type[13]\w* | t3font\w* | f-\d+-\d+
          | (?:cairofont|generic|embedded|unnamed|untitled|unknown|noname)(?:font)?
            [-_\d]*(?:regular)?
          | (?:glyphless|invisible).* | hiddenhorzocr | adv(?:ot|tt|ps?)[0-9a-f]{4,}.* | z@.*
          | (?=.*\d)[-0-9a-f]{12,} | mstt[0-9a-f]+.* | \*.* | .*\ufffd.* )""",
    re.I | re.X,
)
_WORD = re.compile(
    r"PSMT|ITC(?:byBT)?|W0\d|\d+pt|[A-Z]+?(?=(?:MT|LT|ITC|OT|BT|PRO)(?![a-z])|[A-Z][a-z]|[^A-Z]|$)"
    r"(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+"
)
_SEPARATOR = re.compile("[-,_]")

# Foundry, format and character set tags, which do not change the design.
_TAG = re.compile(
    r"mt|ps|psmt|lt|linotype|itc|itcbybt|bt|ms|ef|fb|be|lh|std|pro|com|otf?|ttf?|web|w0\d|lf|ce|cyr"
)
_FORMAT_TAG = re.compile("otf?|ttf?|web|lf|ce|cyr")  # These do not imply another vendor.
_LEADING_TAGS = ("itc", "ff", "pmn")
# Names that a document's author or program chose: a role, a short counter, or a hash.
_ALIAS = re.compile(
    r"""(?: my | the | main | custom | default | primary | secondary | brand | logo | sub | app
          | head(?:ing|er|line)? | title | body | text | caption | label | footer | display
          | doc | web | font | face | type | regular | normal | bold | italic | \d )+
        | [a-z]{1,2}\d{1,2} | (?:[a-z]*\d+(?=[a-z])){3}.*""",
    re.X,
)
_DEFAULT_INSTANCE_WEIGHTS = ("thin", "extralight")
# Family names, by the normalised PostScript name that abbreviates or extends them.
_FULL_FAMILY_NAMES = {
    "arialmt": "Arial",
    "timesnewromanps": "Times New Roman",
    "timesnewromanpsmt": "Times New Roman",
    "couriernewps": "Courier New",
    "couriernewpsmt": "Courier New",
    "acaslon": "Adobe Caslon",
    "agaramond": "Adobe Garamond",
    "amertypewriter": "American Typewriter",
    "bodonisvtytwo": "Bodoni 72",
    "caecilia": "PMN Caecilia",
    "hoeflertxt": "Hoefler Text",
    "meta": "FF Meta",
    "trebuchet": "Trebuchet MS",
    "avantgarde": "ITC Avant Garde Gothic",
    "newcenturyschlbk": "New Century Schoolbook",
    "nhaasgrotesktx": "Neue Haas Grotesk Text",
    "nhaasgroteskds": "Neue Haas Grotesk Display",
    "nimbussanl": "Nimbus Sans",
    "nimbusromno9l": "Nimbus Roman",
    "sfuitext": "SF Pro Text",
    "sfuidisplay": "SF Pro Display",
}
# Separate designs, in whose names "Black" is not a weight. Archivo-Black, with a separator, is a
# weight of Archivo.
_UNAMBIGUOUS_BLACK_FAMILIES = ("arialblack", "cooperblack")
_BLACK_FAMILIES = (*_UNAMBIGUOUS_BLACK_FAMILIES, "archivoblack")


class _Style(NamedTuple):
    """The attributes that one style word specifies."""

    weight: int = 0
    italic: bool = False
    variant: str = ""


def _build_style_table(
    weights: dict[int, str], italics: str, variants: dict[str, str]
) -> dict[str, _Style]:
    return (
        {word: _Style(weight) for weight, words in weights.items() for word in words.split()}
        | dict.fromkeys(italics.split(), _Style(italic=True))
        | {word: _Style(variant=name) for name, words in variants.items() for word in words.split()}
    )


#: Words that denote a style at the end of any name.
_UNAMBIGUOUS_STYLES = _build_style_table(
    {
        0: "regular normal book",
        100: "thin hairline",
        200: "extralight ultralight",
        300: "light",
        350: "semilight demilight",
        500: "medium",
        600: "semibold demibold demi",
        700: "bold",
        800: "extrabold ultrabold heavy",
        900: "black extrablack ultrablack",
    },
    "italic oblique",
    {
        "Condensed": "condensed cond cn",
        "SemiCondensed": "semicondensed semicond semicn",
        "ExtraCondensed": "extracondensed extracond xcn",
        "UltraCondensed": "ultracondensed ultracond ultracn",
        "Narrow": "narrow",
        "Compressed": "compressed",
        "Extended": "extended",
        "Expanded": "expanded",
        "SemiExpanded": "semiexpanded",
    },
)
#: Also those that denote a style only after a separator: Times-Roman, but not Times New Roman.
_ALL_STYLES = _UNAMBIGUOUS_STYLES | _build_style_table(
    {
        0: "roman plain rg reg regu rom bk r",
        100: "th",
        200: "ultlt xlt xlight extlt extralt",
        300: "lt ligh",
        500: "md med medi",
        600: "sb smbd semibd sembd dm",
        700: "bd bol b",
        800: "extrabld extrabd xbd xbold exbold hv",
        900: "blk bl ultra",
    },
    "it ita ital obl obli o i slanted kursiv",
    {
        "Condensed": "cnd",
        "Extended": "ext ex",
        "Wide": "wide",
        "Caption": "caption capt",
        "Subhead": "subhead subh",
        "Display": "disp",
    },
) | {str(weight): _Style(weight) for weight in range(100, 1000, 100)}  # fmt: skip


def strip_subset_prefix(name: str) -> str:
    """Return the PDF font name `name` without its subset prefix, such as `ABCDEF+`."""
    return _SUBSET_PREFIX.sub("", name)


def is_real_name(declared_name: str) -> bool:
    """Return whether `declared_name` may name a typeface, unlike a generated name such as `F1`."""
    return not _GENERATED_NAME.fullmatch(_clean_name(declared_name))


def is_alias(declared_name: str) -> bool:
    """Return whether `declared_name` looks like a document's label for a font: `Heading`, `nf1`."""
    return bool(_ALIAS.fullmatch(normalise_name(_clean_name(declared_name))))


def has_style_suffix(declared_name: str) -> bool:
    """Return whether `declared_name` has the PostScript form `Family-Style`."""
    return "-" in _clean_name(declared_name) and bool(_split_name(declared_name)[2])


def parse_face_name(declared_name: str) -> Face:
    """Parse `declared_name`, such as `HelveticaNeueLTStd-BdCn` or `Arial,Bold`, into a face."""
    family, _, styles = _split_name(declared_name)
    weights = [style.weight for style in styles if style.weight]
    return Face(
        _FULL_FAMILY_NAMES.get(normalise_name(family), family),
        weights[0] if weights else 400,
        any(style.italic for style in styles),
        variant=" ".join(dict.fromkeys(style.variant for style in styles if style.variant)),
    )


def get_family_keys(family: str, *, keep_vendor_tags: bool = False) -> list[str]:
    """Return the normalised catalogue lookup keys for `family`, most specific first.

    With `keep_vendor_tags`, no key lacks a tag such as Pro, Std or ITC.
    """
    tag = _FORMAT_TAG if keep_vendor_tags else _TAG
    words = [normalise_name(word) for word in _split_words(family[:_MAX_NAME_LENGTH])]
    keys = [normalise_name(family)]
    for index in reversed(range(1, len(words))):
        if tag.fullmatch(words[index]):
            del words[index]
            keys.append("".join(words))
    if len(words) > 1 and words[0] in _LEADING_TAGS and not keep_vendor_tags:
        keys.append("".join(words[1:]))
    elif len(keys) > 1 and "ITC" in family:  # ErasITC is sold as ITC Eras.
        keys.insert(-1, "itc" + keys[-1])
    keys += [normalise_name(_FULL_FAMILY_NAMES[key]) for key in keys if key in _FULL_FAMILY_NAMES]
    return list(dict.fromkeys(filter(None, keys)))


def get_name_keys(declared_name: str, *, keep_vendor_tags: bool = False) -> list[str]:
    """Return the catalogue lookup keys for the full font name `declared_name`.

    Keys that include style words come first, because Roboto Condensed and Shadows Into Light are
    families, whereas Arial Narrow and Calibri Light are not. See `get_family_keys` for
    `keep_vendor_tags`.
    """
    face = parse_face_name(declared_name)
    family, trailing_words, _ = _split_name(declared_name)
    extended_names = [
        " ".join([family, *trailing_words[:word_count]])
        for word_count in range(len(trailing_words), 0, -1)
    ]
    names = [*extended_names, f"{face.family} {face.variant}", face.family]
    key_lists = [get_family_keys(name, keep_vendor_tags=keep_vendor_tags) for name in names]
    return list(dict.fromkeys(key for keys in key_lists for key in keys))


def _clean_name(declared_name: str) -> str:
    return _GENERATED_SUFFIX.sub("", strip_subset_prefix(declared_name.strip())[:_MAX_NAME_LENGTH])


def _split_words(text: str) -> list[str]:
    """Split the camel-case `text` into words, keeping compound styles such as SemiBold whole."""
    words: list[str] = []
    for word in _WORD.findall(text):
        if words and (words[-1] + word).lower() in _ALL_STYLES:
            words[-1] += word
        else:
            words.append(word)
    return words


def _join_without_tags(words: list[str]) -> str:
    return "".join(word for word in map(normalise_name, words) if not _TAG.fullmatch(word))


def _find_family_end(words: list[str]) -> int:
    """Return the index in `words` at which the trailing style words start."""
    end = len(words)
    for index in reversed(range(1, len(words))):
        word = words[index].lower()
        if _join_without_tags(words[: index + 1]) in _BLACK_FAMILIES:
            break
        # Linotype's numbered styles: "55 Roman", "45 Light".
        is_numbered_roman = word == "roman" and words[index - 1].isdigit()
        is_style_number = end == index + 1 < len(words) and re.fullmatch("[2-9][3-7]", word)
        if word in _UNAMBIGUOUS_STYLES or is_numbered_roman or is_style_number:
            end = index
        elif not _TAG.fullmatch(word):
            break
    return end


def _split_name(declared_name: str) -> tuple[str, list[str], list[_Style]]:
    """Return the family, the style words between it and the separator, and all parsed styles."""
    name = _clean_name(declared_name)
    prefix, *suffix = _SEPARATOR.split(name.lstrip("-,_"), maxsplit=1)
    head, tail = _split_words(prefix), _split_words("".join(suffix))
    if tail and _join_without_tags([*head, tail[0]]) in _UNAMBIGUOUS_BLACK_FAMILIES:
        head.append(tail.pop(0))
    family_end = _find_family_end(head)
    family_words, trailing_words = head[:family_end], head[family_end:]
    styles = [
        _UNAMBIGUOUS_STYLES[word.lower()]
        for word in trailing_words
        if word.lower() in _UNAMBIGUOUS_STYLES
    ]
    # A static cut of a variable font is named after the default instance: MontserratThin-Bold.
    if "-" in name and " " not in name and tail and tail[0].lower() in _UNAMBIGUOUS_STYLES:
        tail_has_weight = bool(_UNAMBIGUOUS_STYLES[tail[0].lower()].weight)
        if tail_has_weight or "".join(trailing_words).lower() in _DEFAULT_INSTANCE_WEIGHTS:
            styles = [style for style in styles if not style.weight]
    for word in tail:
        if word.lower() in _ALL_STYLES:
            styles.append(_ALL_STYLES[word.lower()])
        elif not (word.isdigit() or _TAG.fullmatch(word.lower())):
            family_words.append(word)  # It may name another design: LucidaSans-Typewriter.
    original_spelling = re.match(r"\W*".join(map(re.escape, family_words)), prefix)
    if original_spelling and " " in prefix:
        return original_spelling[0], trailing_words, styles
    return " ".join(family_words) or name, trailing_words, styles
