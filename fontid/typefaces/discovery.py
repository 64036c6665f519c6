"""Locating the system's font directories, and the font files in a directory."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fontid.utils.files import walk_files

FONT_SUFFIXES = frozenset({".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"})
_SIGNATURES = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2")
_ADOBE_DIRECTORY = "livetype"  # Its fonts are hidden on macOS, and have no suffix on Windows.
_LEGACY_SUFFIXES = ".pfb .pfa .dfont .suit .eot .fon .bdf .pcf .pcf.gz .otb"
#: Why a file found in a directory or an archive is skipped, by suffix.
_SKIP_REASONS = {
    **dict.fromkeys(_LEGACY_SUFFIXES.split(), "it is not a TrueType or OpenType font"),
    ".zip": "an archive is read only when its path is given",
    ".pdf": "a PDF's fonts are imported only when its path is given",
}


def has_font_signature(path: Path) -> bool:
    """Return whether `path` is readable and starts with the magic number of a font format."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) in _SIGNATURES
    return False


def get_skip_reason(file_name: str) -> str:
    """Return why `file_name` is skipped although it may contain fonts; "" for any other file."""
    name = file_name.lower()
    return next((reason for suffix, reason in _SKIP_REASONS.items() if name.endswith(suffix)), "")


def scan_font_files(directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file under `directory` that may contain fonts, and its skip reason or ""."""
    for path in walk_files(
        directory, include_hidden=lambda parent: _ADOBE_DIRECTORY in parent.parts
    ):
        if path.suffix.lower() in FONT_SUFFIXES:
            yield path, ""
        elif skip_reason := get_skip_reason(path.name):
            yield path, skip_reason
        elif not path.suffix and path.is_file() and has_font_signature(path):
            yield path, ""


def list_system_font_directories() -> list[Path]:
    """Return the existing font directories of the operating system, Adobe and Microsoft Office."""
    home = Path.home()
    if sys.platform == "darwin":
        system_library, user_library = Path("/System/Library"), home / "Library"
        directories = [
            system_library / "Fonts",
            Path("/Library/Fonts"),
            user_library / "Fonts",
            *sorted((system_library / "AssetsV2").glob("com_apple_MobileAsset_Font*")),
            user_library / "Application Support/Adobe/CoreSync/plugins" / _ADOBE_DIRECTORY,
            *sorted(user_library.glob("Group Containers/*.Office/FontCache/*/CloudFonts")),
        ]
    elif sys.platform == "win32":
        microsoft_data = Path(os.environ.get("LOCALAPPDATA", home), "Microsoft")
        directories = [
            Path(os.environ.get("WINDIR", "C:/Windows"), "Fonts"),
            microsoft_data / "Windows/Fonts",
            Path(os.environ.get("APPDATA", home), "Adobe/CoreSync/plugins", _ADOBE_DIRECTORY),
            *sorted(microsoft_data.glob("FontCache/*/CloudFonts")),
        ]
    else:
        system_roots = (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
        user_root = os.environ.get("XDG_DATA_HOME") or home / ".local/share"
        directories = [Path(root, "fonts") for root in [*system_roots, user_root]]
        directories.append(home / ".fonts")
    return [directory for directory in directories if directory.is_dir()]
