"""What a licence identifier permits: using the font, and redistributing its outlines."""

import re
from typing import Literal

Usage = Literal["free", "personal", "paid", "unknown"]

#: Licences that explicitly allow modified copies and require only that notices are included, with
#: the URL of their text. Copyleft licences and unversioned identifiers are excluded.
REDISTRIBUTABLE_LICENCES = {
    "OFL-1.1": "https://openfontlicense.org",
    "Apache-2.0": "https://www.apache.org/licenses/LICENSE-2.0",
    "MIT": "https://opensource.org/license/mit",
    "ISC": "https://opensource.org/license/isc-license-txt",
    "BSD-3-Clause": "https://opensource.org/license/bsd-3-clause",
    "CC0-1.0": "https://creativecommons.org/publicdomain/zero/1.0/",
    "public domain": "",
    "WTFPL": "http://www.wtfpl.net",
    "Bitstream-Vera": "https://www.gnome.org/fonts/",
    "UFL-1.0": "https://ubuntu.com/legal/font-licence",
    "GUST Font License": "https://www.gust.org.pl/projects/e-foundry/licenses",
}

#: Identifiers by usage, separated by "|". Case, spaces, hyphens and underscores are ignored.
_IDENTIFIERS: dict[Usage, str] = {
    "free": """
        OFL | OFL-1.0 | OFL-1.1 | OFL-1.1-RFN | OFL-1.1-no-RFN | SIL OFL | SIL OFL 1.1
        | Open Font License | SIL Open Font License | SIL Open Font License 1.1
        | Hanazono-Font-License or Open-Font-License
        | Apache | Apache 2 | Apache-2.0 | Apache License 2.0
        | MIT | MIT License | BAEKMUK-MIT-LIKE | ISC | BSD | BSD-2-Clause | BSD-3-Clause
        | CC0 | CC0-1.0 | public domain | Unlicense | WTFPL
        | CC-BY | CC-BY-3.0 | CC-BY-4.0 | CC-BY-3.0 and Bitstream-Vera
        | CC-BY-SA | CC-BY-SA-3.0 | CC-BY-SA-4.0 | CC-BY-ND | CC-BY-ND-3.0 | CC-BY-ND-4.0
        | GPL | GPL-2.0 | GPL-2.0+ | GPL-2.0-only | GPL-2.0-or-later | GPL-2.0+ with font exception
        | GPL-3.0 | GPL-3.0+ | GPL-3.0-only | GPL-3.0-or-later | GPL-3.0+ with font exception
        | LGPL | LGPL-2.1 | LGPL-3.0 | AGPL | AGPL-3.0 | AGPL-3.0 with font exception
        | GUST | GUST Font License | LPPL | LPPL-1.3c | UFL | UFL-1.0 | Ubuntu-font-1.0
        | IPA | IPA-1 | IPA-1.0 | Artistic | Artistic-2.0 | Arphic | Arphic-1999
        | Bitstream-Vera | Bitstream-Charter | Adobe-Utopia
        | Freeware | Aenigma freeware permission | ITF Free Font License
    """,
    "personal": """
        Personal use only | personal use | free for personal use | personal | non-commercial
        | CC-BY-NC | CC-BY-NC-3.0 | CC-BY-NC-4.0 | CC-BY-NC-SA | CC-BY-NC-SA-3.0 | CC-BY-NC-SA-4.0
        | CC-BY-NC-ND | CC-BY-NC-ND-3.0 | CC-BY-NC-ND-4.0
    """,
    "paid": "commercial | paid | proprietary",
}

#: The licences that are recognised in a font's licence description, by the pattern of their name.
_NAME_PATTERNS = {
    r"open font licen[cs]e\W+(?:version |v\.? ?)?1\.0": "OFL-1.0",
    r"open font licen[cs]e": "OFL-1.1",
    r"apache licen[cs]e(?!\W+(?:version |v\.? ?)?1\.)": "Apache-2.0",
}
# The text of a sentence before a licence's name, if the sentence grants that licence.
_GRANT_PATTERN = r"(?:^|\b(?:under|subject to|licen[cs]e:) )(?:the terms of )?(?:the )?(?:sil )?$"
_QUALIFIER_PATTERN = (
    r"\b(?:not|no|never|nor|neither|cannot|except|unlike|formerly|previously|originally"
    r"|based on|derived from|portions?|parts?|some)\b|n['’]t\b"
)
_RESTRICTION_PATTERN = (
    r"\b(?:proprietary|eula|end.user licen[cs]e|personal use|non.?commercial|no redistribution"
    r"|commercial licen[cs]e|does not apply(?! to any document))\b"  # The OFL exempts documents.
)


def _normalise_identifier(licence: str) -> str:
    return "".join(licence.casefold().replace("-", " ").replace("_", " ").split())


_USAGES = {
    _normalise_identifier(identifier): usage
    for usage, identifiers in _IDENTIFIERS.items()
    for identifier in identifiers.split("|")
}


def get_usage(licence: str) -> Usage:
    """Return what the identifier `licence` permits; "unknown" if it is not in the table."""
    return _USAGES.get(_normalise_identifier(licence), "unknown")


def parse_licence_description(description: str) -> str:
    """Return the identifier of the licence that a font's `description` grants, or "".

    The first sentence that names the licence must grant it for the whole font, without negation,
    and no sentence may state a restriction that contradicts it.
    """
    text = " ".join(description.lower().split())
    if re.search(_RESTRICTION_PATTERN, text):
        return ""
    for pattern, identifier in _NAME_PATTERNS.items():
        if name := re.search(pattern, text):
            prefix = re.split(r"[.!;] ", text[: name.start()])[-1]
            is_granted = re.search(_GRANT_PATTERN, prefix) and not re.search(
                _QUALIFIER_PATTERN, prefix
            )
            return identifier if is_granted else ""
    return ""
