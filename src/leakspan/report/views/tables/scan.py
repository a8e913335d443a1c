"""The result of `scan`."""

from collections.abc import Iterator

from leakspan.core.files import PathLike
from leakspan.core.options import option, spelt
from leakspan.report.document import Block, Bullets, Callout, Facts, Grid, Paragraph, Section, Tone, View
from leakspan.report.words import INTERNAL_EVIDENCE, NO_PERSON_STATED, Words, count, flag, joined, say
from leakspan.tables.detection.identifiers import Finding, IdentifierKind
from leakspan.tables.detection.survey import Departure, Problem, Scan
from leakspan.tables.dialect import DateOrder, Dialect, Format
from leakspan.tables.schema import ColumnType, Role
from leakspan.tables.table import Note, Remark

_ROLES = {
    Role.IDENTIFIER: say("identifier", "identifiant"),
    Role.QUASI: say("quasi-identifier", "quasi-identifiant"),
    Role.SENSITIVE: say("sensitive", "sensible"),
    Role.OTHER: say("other", "autre"),
    None: say("not stated", "non précisé"),
}
TYPE_NAMES = {
    ColumnType.NUMBER: say("number", "nombre"),
    ColumnType.CATEGORY: say("category", "catégorie"),
    ColumnType.DATE: say("date", "date"),
    ColumnType.POSTCODE: say("postcode", "code postal"),
    ColumnType.TEXT: say("text", "texte"),
}
_IDENTIFIERS = {
    IdentifierKind.NAME: say("names", "noms"),
    IdentifierKind.EMAIL: say("e-mail addresses", "adresses électroniques"),
    IdentifierKind.PHONE: say("phone numbers", "numéros de téléphone"),
    IdentifierKind.IBAN: say("IBANs", "IBAN"),
    IdentifierKind.CARD: say("card numbers", "numéros de carte"),
    IdentifierKind.SOCIAL_SECURITY: say("social-security numbers", "numéros de sécurité sociale"),
    IdentifierKind.ADDRESS: say("addresses", "adresses"),
    IdentifierKind.NATIONAL_NUMBER: say("national numbers", "numéros nationaux"),
    IdentifierKind.FREE_TEXT: say("free text", "texte libre"),
    IdentifierKind.KEY: say("record keys", "clés d'enregistrement"),
}
_FORMATS: dict[Format, Words] = {
    Format.CSV: "CSV",
    Format.EXCEL: "Excel",
    Format.PARQUET: "Parquet",
    Format.JSON_LINES: "JSON Lines",
    Format.SAS: "SAS",
    Format.SPSS: "SPSS",
    Format.STATA: "Stata",
    Format.FRAME: say("in memory", "en mémoire"),
}
_REMARKS_IN_FRENCH = {
    Remark.OTHER_SHEETS: "Le classeur compte {count} feuilles ; {subject} a été lue. "
    f"{option('sheet')} en choisit une autre.",
    Remark.TITLES: "La table a été lue à partir de la ligne {line}. Si elle commence plus haut, "
    f"passez {option('header_row')}.",
    Remark.NO_HEADER: "La première ligne ressemble à des données : les colonnes ont été numérotées. "
    f"S'il s'agit d'un en-tête, passez {option('header_row')}.",
    Remark.ROWS_LEFT_OUT: "Lignes écartées (totaux, notes, unités ou en-têtes répétés) : {count}, "
    "dès la ligne {line}.",
    Remark.SHORT_ROWS: "Lignes privées de leurs dernières cellules, comptées comme manquantes : {count}, "
    "dès la ligne {line}.",
    Remark.TWO_DIGIT_YEARS: "{subject} contient des années à deux chiffres, lues entre 1930 et 2029.",
    Remark.SERIAL_DATES: "{subject} contient des numéros de jour de tableur, lus comme des dates.",
    Remark.ZEROS_RESTORED: "{subject} contient des codes postaux à quatre chiffres, qui ont retrouvé "
    "leur zéro initial : {count}.",
    Remark.SPELLINGS: "{subject} contient des valeurs qui ne diffèrent que par la casse, les accents "
    "ou un point final, et restent distinctes : {count}.",
    Remark.MOSTLY_NUMBERS: "{subject} a été lue comme du texte, à cause de cellules qui ne sont pas "
    "des nombres : {count}, dès la ligne {line}.",
    Remark.MOSTLY_DATES: "{subject} a été lue comme du texte, à cause de cellules qui ne sont pas "
    "des dates : {count}, dès la ligne {line}.",
}
_DEPARTURES = {
    Departure.BAD_CELL: say("unreadable, so taken as missing", "illisible, donc tenue pour manquante"),
    Departure.OUT_OF_BOUNDS: say("outside the bounds", "hors des bornes"),
    Departure.UNLISTED: say("not among the listed values", "absente des valeurs listées"),
    Departure.ABSENT_COLUMN: say("in the schema, not in the table", "dans le schéma, pas dans la table"),
    Departure.UNDESCRIBED_COLUMN: say("in the table, not in the schema", "dans la table, pas dans le schéma"),
    Departure.UNSTATED_IDENTIFIER: say(
        "holds identifiers, under another role", "contient des identifiants, sous un autre rôle"
    ),
    Departure.NO_PERSON: say("no person is named", "aucune personne n'est désignée"),
    Departure.REPEATING_KEY: say(
        "repeats, and is not stated as the person", "se répète, sans être déclarée comme la personne"
    ),
    Departure.ROW_COUNT: say(
        "a private release reads another number of rows: check [file], totals and notes",
        "une diffusion privée lit un autre nombre de lignes : vérifiez [file], les totaux et les notes",
    ),
}


def scan_view(result: Scan, *, draft: PathLike | None = None) -> View:
    """`draft` is where the scan wrote a schema, if it did."""
    blocks: list[Block] = [
        Paragraph(_summary(result), lead=True),
        *_people(result),
        _columns(result),
        Facts(list(reading_facts(result.dialect))),
    ]
    if result.notes:
        blocks.append(Bullets([note_words(note) for note in result.notes]))
    blocks += _guessed(draft) if result.problems is None else problem_blocks(result.problems)
    blocks.append(Callout(INTERNAL_EVIDENCE))
    notes = [
        {"remark": note.remark.name.lower().replace("_", "-"), "message": str(note)} for note in result.notes
    ]
    json: dict[str, object] = {
        "rows": result.rows,
        "columns": result.columns,
        "file": result.dialect,
        "notes": notes,
    }
    section = Section(say("What the table holds", "Ce que contient la table"), blocks)
    json |= {"repeating_key": result.repeating_key, "no_person": result.no_person}
    if result.problems is None:
        return View(section, json)
    return View(section, json | {"problems": result.problems}, failed=result.repeating_key is not None)


def _people(result: Scan) -> list[Block]:
    if result.repeating_key is None:
        return [Callout(NO_PERSON_STATED)] if result.no_person else []
    words = say(
        "People seem to have several rows: {column} repeats. Releases count people, so their schema needs "
        "{line}. If each row really is a different person, write person = false.",
        "Des personnes semblent avoir plusieurs lignes : {column} se répète. Les diffusions comptent des "
        "personnes, et leur schéma doit porter {line}. Si chaque ligne est bien une personne distincte, "
        "écrivez person = false.",
        column=result.repeating_key.column,
        line=f'person = "{result.repeating_key.column}"',
    )
    return [Callout(words, Tone.WARNING if result.problems is None else Tone.BAD)]


def _summary(result: Scan) -> Words:
    size = say(
        "Rows: {rows}. Columns: {columns}.",
        "Lignes : {rows}. Colonnes : {columns}.",
        rows=count(result.rows),
        columns=count(len(result.columns)),
    )
    direct = [
        name for name, column in result.columns.items() if column.identifier or column.role is Role.IDENTIFIER
    ]
    quasi = [name for name, column in result.columns.items() if column.role is Role.QUASI]
    sentences = [size]
    if direct:
        sentences.append(
            say(
                "People can be identified directly by {names}.",
                "Les personnes sont directement identifiables par {names}.",
                names=", ".join(direct),
            )
        )
    else:
        sentences.append(
            say(
                "No direct identifier was found, which does not prove that there is none.",
                "Aucun identifiant direct n'a été trouvé, ce qui ne prouve pas qu'il n'y en a pas.",
            )
        )
    if quasi:
        sentences.append(
            say(
                "Even without a name, someone who knows a person's {names} may pick out their row.",
                "Même sans nom, qui connaît les valeurs de {names} d'une personne peut retrouver sa ligne.",
                names=", ".join(quasi),
            )
        )
    return joined(*sentences)


def _columns(result: Scan) -> Grid:
    header = [
        say("Column", "Colonne"),
        say("Role", "Rôle"),
        say("Type", "Type"),
        say("Found", "Trouvé"),
        say("Distinct", "Distinctes"),
        say("Missing", "Manquantes"),
    ]
    rows = [
        [
            name,
            _ROLES[column.role],
            TYPE_NAMES[column.type],
            _found(column.identifier, result.rows - column.missing),
            count(column.distinct),
            count(column.missing),
        ]
        for name, column in result.columns.items()
    ]
    return Grid(header, rows, labels=4)


def _found(finding: Finding | None, filled: int) -> Words:
    if finding is None:
        return ""
    kind = _IDENTIFIERS[finding.kind]
    if finding.cells in (0, filled):
        return kind
    return say(
        "{kind} (cells: {cells})", "{kind} (cellules : {cells})", kind=kind, cells=count(finding.cells)
    )


def reading_facts(dialect: Dialect) -> Iterator[tuple[Words, Words]]:
    yield say("Format", "Format"), _FORMATS[dialect.format]
    if dialect.sheet is not None:
        yield say("Sheet", "Feuille"), dialect.sheet
    if dialect.format is Format.CSV:
        separator = say("tab", "tabulation") if dialect.separator == "\t" else repr(dialect.separator)
        yield say("Encoding", "Encodage"), dialect.encoding
        yield say("Separator", "Séparateur"), separator
        yield say("Decimal mark", "Séparateur décimal"), repr(dialect.decimal)
    if dialect.format.is_written:
        line = say("line {line}", "ligne {line}", line=count(dialect.header_row))
        yield say("Header", "En-tête"), line if dialect.header else say("none", "aucun")
    if dialect.date_order is DateOrder.DMY:
        yield say("Dates", "Dates"), say("day first", "jour en premier")
    elif dialect.date_order is DateOrder.MDY:
        yield say("Dates", "Dates"), say("month first", "mois en premier")


def note_words(note: Note) -> Words:
    english, french = spelt(note.remark.value), spelt(_REMARKS_IN_FRENCH[note.remark])
    return say(english, french, subject=repr(note.subject), count=count(note.count), line=count(note.line))


def _guessed(draft: PathLike | None) -> list[Block]:
    if draft is None:
        words = say(
            "Roles and types are guesses. {draft} FILE.toml writes them to a schema that you can correct.",
            "Les rôles et les types sont devinés. {draft} FICHIER.toml les écrit dans un schéma à corriger.",
            draft=flag("draft"),
        )
        return [Paragraph(words)]
    words = say(
        "A draft schema was written to {path}. Check its roles, bounds and values, then remove the line "
        "“drafted = true”: until then, private releases refuse it.",
        "Un projet de schéma a été écrit dans {path}. Vérifiez ses rôles, bornes et valeurs, puis supprimez "
        "la ligne « drafted = true » : d'ici là, les diffusions privées le refusent.",
        path=str(draft),
    )
    return [Callout(words, Tone.WARNING)]


def problem_blocks(problems: tuple[Problem, ...]) -> list[Block]:
    if not problems:
        return [Callout(say("Every cell fits the schema.", "Chaque cellule respecte le schéma."), Tone.GOOD)]
    warning = say(
        "The table departs from its schema. A private release cannot warn of such cells: it replaces or "
        "clamps them in silence. Correct the table; a schema widened to fit one person would reveal them.",
        "La table s'écarte de son schéma. Une diffusion privée ne peut pas signaler ces cellules : elle les "
        "remplace ou les borne en silence. Corrigez la table ; élargir le schéma pour une seule personne "
        "la révélerait.",
    )
    header = [
        say("Column", "Colonne"),
        say("Problem", "Problème"),
        say("Examples", "Exemples"),
        say("Rows", "Lignes"),
        say("First", "Première"),
    ]
    rows = [
        [
            problem.column,
            _DEPARTURES[problem.departure],
            ", ".join(map(repr, problem.examples)),
            count(problem.count) if problem.count else "",
            count(problem.first_row) if problem.first_row else "",
        ]
        for problem in problems
    ]
    grid = Grid(header, rows, labels=3)
    if all(problem.departure is Departure.REPEATING_KEY for problem in problems):
        return [grid]
    return [Callout(warning, Tone.WARNING), grid]
