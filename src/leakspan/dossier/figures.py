"""Writes a dossier's pages, with a record of the figures on each.

The record lets any later version compare a page's figures, whatever that version would draw itself.
"""

from collections.abc import Mapping
from pathlib import Path

from leakspan.core.files import write_text
from leakspan.core.stored import write_stored
from leakspan.dossier.layout import FIGURES, FINDINGS
from leakspan.dossier.manifest import file_hash
from leakspan.report.document import Section
from leakspan.report.html import page
from leakspan.report.reading import read_page
from leakspan.report.words import Language

FIGURES_KIND, FIGURES_FORMAT = "figures of a dossier", 1


def write_pages(folder: Path, sections: Mapping[str, Section], language: Language) -> None:
    """Write each section at its path. The findings must be written first: the record holds their hash."""
    figures = {}
    for name, section in sections.items():
        html = page(section, language, tag_figures=True)
        write_text(folder / name, html, force=False)
        figures[name] = read_page(html).figures
    record = {"findings": file_hash(folder / FINDINGS), "pages": figures}
    write_stored(folder / FIGURES, FIGURES_KIND, FIGURES_FORMAT, record, force=False)
