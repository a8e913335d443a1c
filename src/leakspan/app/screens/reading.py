"""The fields that say how a file is read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from leakspan.app.screens.fields import number_field, select_field
from leakspan.app.screens.frame import Panel, Screen
from leakspan.app.screens.widgets import box, option_name
from leakspan.app.tasks.tables import sheets
from leakspan.report.words import Words, say
from leakspan.tables.dialect import Format, ReadOptions
from leakspan.tables.sources import named_format

_CHOICES: dict[str, dict[str, Words]] = {
    "separator": {
        ",": say("comma", "virgule"),
        ";": say("semicolon", "point-virgule"),
        "\t": say("tab", "tabulation"),
        "|": say("vertical bar", "barre verticale"),
    },
    "encoding": {
        "utf-8": "UTF-8",
        "cp1252": "Windows-1252",
        "utf-16": "UTF-16",
        "mac-roman": "Mac Roman",
        "cp850": "DOS (CP850)",
        "cp1250": "Windows-1250",
    },
    "decimal": {".": say("point: 1.5", "point : 1.5"), ",": say("comma: 1,5", "virgule : 1,5")},
    "date_order": {
        "dmy": say("day first", "jour en premier"),
        "mdy": say("month first", "mois en premier"),
        "ymd": say("year first", "année en premier"),
    },
}


def reading_fields(
    screen: Screen, table: Path, options: ReadOptions, save: Callable[[str, object], object]
) -> None:
    def offer_sheets(names: list[str]) -> None:
        saving = partial(save, "sheet")
        screen.fields["sheet"] = select_field(option_name("sheet"), names, options.sheet, saving)

    kind = named_format(table)
    keys = {
        Format.CSV: ("separator", "encoding", "decimal", "date_order"),
        Format.EXCEL: ("decimal", "date_order"),
    }.get(kind, ("date_order",))
    with box("across"):
        if kind is Format.EXCEL:
            # A text file that is called .xls has no sheets, and that is no fault.
            sheet = Panel(screen, "field")
            sheet.load(lambda: screen.session.reader.call(sheets, table), offer_sheets, lambda error: None)
        for key in keys:
            value = getattr(options, key)
            screen.fields[key] = select_field(
                option_name(key), _CHOICES[key], value and str(value), partial(save, key)
            )
        if kind.is_written:
            label, saving = option_name("header_row"), partial(save, "header_row")
            screen.fields["header_row"] = number_field(label, options.header_row, saving, whole=True)
