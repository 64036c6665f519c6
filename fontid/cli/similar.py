from typing import Annotated

from typer import Argument, Option, Typer

from fontid.cli import options
from fontid.cli.completion import create_completer
from fontid.cli.output import print_json

_CATEGORIES = ("serif", "sans-serif", "monospace", "display", "handwriting")

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("similar")
def list_similar_fonts(
    *,
    query_words: Annotated[
        tuple[str, ...],
        Argument(metavar="NAME|FONT|IMAGE", hidden=True),
    ],
    json_output: options.JsonOutput = False,
    top: Annotated[int, Option(metavar="N", ge=1, description="The number of matches.")] = 10,
    model: options.Model = options.DEFAULT_MODEL,
    category: Annotated[
        str | None,
        Option(
            metavar="NAME",
            autocompletion=create_completer(*_CATEGORIES),
            description=f"One of {', '.join(_CATEGORIES)}.",
        ),
    ] = None,
    only_mine: options.OnlyMine = False,
    only_free: options.OnlyFree = False,
    previews: options.Previews = True,
    sample: options.Sample = None,
) -> None:
    """List fonts that are similar to a given one.

    The query is a name such as Helvetica or "Lato Bold", a font file, or an image.
    """
    from fontid.api.similarity import search_similar
    from fontid.inference.model import Model
    from fontid.pipeline.results import convert_to_json

    result, indexes = search_similar(
        " ".join(query_words), top, Model.open(model), category, only_mine, only_free
    )
    if json_output:
        print_json(convert_to_json(result))
        return

    from fontid.reporting import terminal
    from fontid.reporting.formatting import format_alternative, format_licence

    console, query_face, specimens = terminal.Terminal(), result.like, []
    title = result.query
    if query_face:
        note = f", {query_face.note}" if query_face.note else ""
        title = f"{query_face.family} {query_face.style}{note}"
    terminal.print_line(
        console, "Like ", (title, "bold"), ("  (nearest first, with distances)", "dim")
    )
    if query_face and query_face.alternative:
        licence = format_licence(query_face.licence)
        terminal.print_line(
            console, "  ", (f"{licence}; {format_alternative(query_face)}", "green")
        )
    if previews and terminal.can_show_images(console):
        from fontid.reporting.previews import rasterise_specimen, typeset_specimen

        specimens = [
            rasterise_specimen(typeset_specimen(indexes, match, sample or ""))
            for match in result.matches
        ]
    terminal.print_matches(console, result.matches, specimens)
