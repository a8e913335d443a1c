"""The fields that say how a file is read."""

from collections.abc import Callable
from functools import partial

from leakspan.app.screens.fields import number_field, select_field, text_field
from leakspan.app.screens.frame import Screen
from leakspan.app.screens.widgets import box, option_name
from leakspan.report.words import Words, say
from leakspan.tables.dialect import Format, ReadOptions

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
    screen: Screen, kind: Format, options: ReadOptions, save: Callable[[str, object], object]
) -> None:
    keys = {
        Format.CSV: ("separator", "encoding", "decimal", "date_order", "header_row"),
        Format.EXCEL: ("sheet", "decimal", "date_order", "header_row"),
    }.get(kind, ("date_order",))
    with box("across"):
        for key in keys:
            label, value, saving = option_name(key), getattr(options, key), partial(save, key)
            if key in _CHOICES:
                field = select_field(label, _CHOICES[key], value and str(value), saving)
            elif key == "sheet":
                field = text_field(label, value and str(value), saving)
            else:
                field = number_field(label, value, saving, whole=True)
            screen.fields[key] = field
