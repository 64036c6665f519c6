import os
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from fontid.cli import options
from fontid.cli.output import format_count, print_json, print_message, print_skipped, show_progress
from fontid.utils.errors import FontidError

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("index")
def manage_index(
    *,
    font_paths: Annotated[
        tuple[Path, ...],
        Argument(metavar="PATH", readable=False, hidden=True),
    ] = (),
    system: Annotated[
        bool, Option("--system", description="Add the fonts that are installed on this computer.")
    ] = False,
    list_faces: Annotated[
        bool, Option("--list", description="List the fonts that you have added.")
    ] = False,
    name_to_remove: Annotated[
        str | None,
        Option(
            "--remove",
            metavar="NAME",
            description="Remove a family, a face, a file or a directory from the index.",
        ),
    ] = None,
    json_output: options.JsonOutput = False,
    model: options.Model = options.DEFAULT_MODEL,
) -> None:
    """Add your own fonts to the search, with no training.

    Each PATH is a font, a directory or a zip archive of fonts, or a PDF.
    """
    if sum([bool(font_paths or system), list_faces, name_to_remove is not None]) != 1:
        raise BadParameter(
            "expected exactly one of: fonts or --system, --list, --remove", param_hint="PATH"
        )
    from fontid.catalogue.library import Library

    library, skipped, unchanged_count = Library(), [], 0
    if list_faces:
        faces = library.faces()
    elif name_to_remove is not None:
        if not (faces := library.remove(name_to_remove)):
            raise FontidError(
                f"No indexed font is named {name_to_remove!r}; see `fontid index --list`."
            )
    else:
        from fontid.api.indexing import index_fonts
        from fontid.typefaces.discovery import list_system_font_directories

        with show_progress() as on_progress:
            result = index_fonts(
                [*font_paths, *(list_system_font_directories() if system else [])],
                model=model,
                report=on_progress,
            )
        faces, skipped, unchanged_count = result.added, result.skipped, result.unchanged
        if not faces and not unchanged_count:
            cause = "".join(
                f": {entry.what} was skipped because {entry.reason}" for entry in skipped[:1]
            )
            raise FontidError(f"Found no usable font{cause}.")

    families = format_count(len({face.family for face in faces}), "family", "families")
    summary = f"{format_count(len(faces), 'face')} of {families}"
    if json_output:
        keys = ("family", "style", "weight", "italic", "path")
        print_json(
            {
                "faces": [{key: getattr(face, key) for key in keys} for face in faces],
                "unchanged": unchanged_count,
                "skipped": list(map(vars, skipped)),
            }
        )
    elif list_faces:
        for family, family_faces in groupby(faces, lambda face: face.family):
            print_message(family)
            for face in family_faces:
                suffix = "" if os.path.exists(face.path) else "  (the file has gone)"
                print_message(f"  {face.style:<20} {face.path}{suffix}")
        print_message(f"{summary}, in {library.path}")
    elif name_to_remove is not None:
        print_message(f"Removed {summary}.")
    else:
        suffix = f"; {format_count(unchanged_count, 'file')} unchanged" if unchanged_count else ""
        print_message(f"Added {summary}{suffix}.")
        print_skipped(skipped, "file")
