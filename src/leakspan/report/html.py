"""A section as one self-contained page: no script, and nothing to fetch."""

import base64

import jinja2

from leakspan import __version__
from leakspan.core.files import PathLike, write_text
from leakspan.report.document import Plot, Section
from leakspan.report.plots import svg
from leakspan.report.words import Language, Words, pieces, spoken


def page(section: Section, language: Language = Language.EN, *, tag_figures: bool = False) -> str:
    """With `tag_figures`, each number, verdict, alarm, bar and picture has the attribute `data-figure`."""

    def parts(words: Words) -> list[tuple[str, bool]]:
        return list(pieces(words, language)) if tag_figures else [(spoken(words, language), False)]

    def picture(plot: Plot) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(svg(plot, language)).decode("ascii")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leakspan.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        spoken=lambda words: spoken(words, language), picture=picture, kind=lambda block: type(block).__name__
    )
    template = environment.get_template("page.html")
    tag = " data-figure" if tag_figures else ""
    return template.render(root=section, language=language, version=__version__, parts=parts, tag=tag)


def write_page(section: Section, path: PathLike, language: Language = Language.EN, *, force: bool) -> None:
    write_text(path, page(section, language), force=force)
