"""The schema: public facts about a table."""

import datetime
import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator

from leakspan.core.errors import InputError, suggestion
from leakspan.core.files import PathLike
from leakspan.core.results import Result
from leakspan.core.stored import check_format
from leakspan.tables.date_formats import DATE_FORMATS, DateFormat
from leakspan.tables.dialect import ReadOptions
from leakspan.tables.rules import parsed_rules
from leakspan.tables.toml import read_toml, validated

SCHEMA_FORMAT = 1
_EPOCH = datetime.date(1970, 1, 1)
_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")
_Count: TypeAlias = Annotated[int, Field(strict=True, ge=1)]


class Role(StrEnum):
    IDENTIFIER = "identifier"
    QUASI = "quasi"
    SENSITIVE = "sensitive"
    OTHER = "other"


class ColumnType(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    POSTCODE = "postcode"
    TEXT = "text"


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Column(_Facts):
    """The public facts about one column.

    - `role`: identifier, quasi, sensitive or other; None if it was never stated.
    - `type`: number, category, date, postcode or text. If left out, `bounds` or `values` imply it.
    - `bounds`: the lowest and highest number or date. Private releases clamp values to them.
    - `step`: the precision of a number, such as 0.01 for cents.
    - `values`: the categories; None if they are not public.
    - `hierarchy`: a file of generalisations, in ARX's format.
    - `missing`: codes that mean no value, such as -9.
    - `aliases`: other spellings, each with the listed value that it stands for.
    - `date_format`: how synthetic rows spell its dates, such as "%d.%m.%Y". It changes no figure, so it is
      left out of dumps, and hence of the ids of requests that were paid for.
    """

    role: Role | None = None
    type: ColumnType
    bounds: tuple[float, float] | tuple[datetime.date, datetime.date] | None = None
    step: Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)] | None = None
    values: tuple[str, ...] | None = None
    hierarchy: Path | None = None
    # None, not empty, when unstated: request ids and stored models hold every key that is not None.
    missing: tuple[str, ...] | None = None
    aliases: dict[str, str] | None = None
    date_format: DateFormat | None = Field(default=None, exclude=True)

    def __hash__(self) -> int:
        return hash((self.type, self.bounds, self.values, self.missing))

    @property
    def numeric_bounds(self) -> tuple[float, float] | None:
        """The bounds as numbers; dates count in days from 1970-01-01."""
        if self.bounds is None:
            return None
        low, high = (
            float((end - _EPOCH).days) if isinstance(end, datetime.date) else end for end in self.bounds
        )
        return low, high

    @model_validator(mode="before")
    @classmethod
    def _imply_type(cls, stated: Any) -> Any:
        if not isinstance(stated, Mapping) or "type" in stated:
            return stated
        implied = "number" if "bounds" in stated else "category" if "values" in stated else "text"
        return {**stated, "type": implied}

    @field_validator("bounds", mode="before")
    @classmethod
    def _check_bounds(cls, stated: Any) -> Any:
        if stated is None:
            return None
        if not isinstance(stated, list | tuple) or len(stated) != 2:
            raise ValueError("give the lowest and the highest value, such as [18, 100]")
        low, high = map(_bound, stated)
        if type(low) is not type(high) or not low < high:
            raise ValueError(f"the first must be below the second, not {stated[0]} and {stated[1]}")
        return low, high

    @field_validator("values", mode="before")
    @classmethod
    def _check_values(cls, stated: Any) -> Any:
        if stated is None:
            return None
        if not isinstance(stated, list | tuple) or not stated:
            raise ValueError('list at least one value, such as ["north", "south"], or leave the key out')
        values = tuple(map(_category, stated))
        value, times = Counter(values).most_common(1)[0]
        if times > 1:
            raise ValueError(f"{value!r} is listed twice")
        return values

    @field_validator("missing", mode="before")
    @classmethod
    def _check_missing(cls, stated: Any) -> Any:
        if stated is None:
            return None
        if not isinstance(stated, list | tuple):
            raise ValueError('list the codes that mean no value, such as [-9, "unknown"]')
        # An empty cell is missing already.
        return tuple(dict.fromkeys(_category(code) for code in stated if str(code).strip())) or None

    @field_validator("aliases", mode="before")
    @classmethod
    def _check_aliases(cls, stated: Any) -> Any:
        if stated is None:
            return None
        if not isinstance(stated, Mapping) or any(isinstance(v, Mapping | list) for v in stated.values()):
            raise ValueError(
                'give each other spelling its listed value, such as { oui = "yes", "1.5" = "yes" }; '
                "a spelling with a point needs its quotes"
            )
        aliases: dict[str, str] = {}
        for spelling, value in stated.items():
            if aliases.setdefault(_category(spelling), _category(value)) != _category(value):
                raise ValueError(f"{_category(spelling)!r} is given two values")
        return dict(sorted(aliases.items())) or None

    @model_validator(mode="after")
    def _check_spellings(self) -> Self:
        listed, aliases = set(self.values or ()), self.aliases or {}
        if aliases and not listed:
            raise ValueError("aliases are other spellings of listed values, and it lists no values")
        for spelling, value in aliases.items():
            if value not in listed:
                advice = suggestion(value, self.values or ())
                raise ValueError(
                    f"the alias {spelling!r} stands for {value!r}, which is not listed. {advice}"
                )
            if spelling in listed and spelling != value:
                raise ValueError(f"{spelling!r} is a listed value, so it cannot be an alias of {value!r}")
        for code in self.missing or ():
            if code in listed or code in aliases:
                other = "values" if code in listed else "aliases"
                raise ValueError(f"{code!r} is under both missing and {other}. Keep it in one")
        return self

    @model_validator(mode="after")
    def _check_against_type(self) -> Self:
        ordered = self.type in (ColumnType.NUMBER, ColumnType.DATE)
        if not ordered and (self.bounds is not None or self.step is not None):
            raise ValueError(f"bounds and step are for numbers and dates, and its type is {self.type}")
        if self.date_format is not None and self.type is not ColumnType.DATE:
            raise ValueError(f"date_format is for dates, and its type is {self.type}")
        if ordered and self.values is not None:
            raise ValueError(f'a {self.type} has bounds, not values. To list values, set type = "category"')
        if self.bounds and isinstance(self.bounds[0], datetime.date) != (self.type is ColumnType.DATE):
            example = "[1930-01-01, 2010-12-31]" if self.type is ColumnType.DATE else "[18, 100]"
            raise ValueError(f"the bounds of a {self.type} are written like {example}")
        return self


class FileFacts(_Facts):
    """The `[file]` part. Its keys are those of `ReadOptions`."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | _Count | None = None
    header: StrictBool | None = None
    header_row: _Count | None = None
    date_order: str | None = None
    multiline: StrictBool | None = None

    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump())

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        self.options()
        return self


class Schema(_Facts, Result):
    """The public facts about a table: what may be known without looking at it.

    - `format`: the version of the schema's file format.
    - `drafted`: the facts were read from the data and are not yet checked, so releases refuse them.
    - `person`: the column that tells people apart, if one can have several rows.
    - `no_person`: set by `person = false`, the owner's statement that each row is a different person. It
      changes no figure, so it is left out of dumps, and hence of the ids of requests that were paid for.
    - `people`: a public, round figure for the number of people.
    - `weight`: the column of survey weights, which only `risk` uses. It too is left out of dumps.
    - `country`: whose postcodes these are, as two capitals such as US. Only `anonymise` reads it, so it too
      is left out of dumps.
    - `rules`: comparisons that hold between two columns, such as "admitted <= discharged".
    - `file`: how to read the file, with the keys of `ReadOptions`.
    - `columns`: the facts about each column.
    """

    format: _Count = SCHEMA_FORMAT
    drafted: StrictBool = False
    person: str | None = None
    no_person: StrictBool = Field(default=False, exclude=True)
    people: _Count | None = None
    weight: str | None = Field(default=None, exclude=True)
    country: str | None = Field(default=None, exclude=True)
    rules: tuple[str, ...] | None = None
    file: FileFacts = FileFacts()
    columns: dict[str, Column]

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise InputError(f"The schema has no column {name!r}. {suggestion(name, self.columns)}")
        return self.columns[name]

    def with_role(self, role: Role | str) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if column.role == role)

    @property
    def roles(self) -> dict[str, Role | None]:
        return {name: column.role for name, column in self.columns.items()}

    def require_checked(self) -> None:
        """Refuse a draft: its bounds and categories were read from the data, so they are not yet public."""
        if self.drafted:
            raise InputError(
                "The schema is still a draft: its bounds and categories were read from the data. "
                "Check that each is a public fact, then remove the line `drafted = true`."
            )

    @model_validator(mode="after")
    def _check_weight(self) -> Self:
        if self.weight is not None and self.weight not in self.columns:
            raise ValueError(
                f"the weight {self.weight!r} is no column. {suggestion(self.weight, self.columns)}"
            )
        return self

    @model_validator(mode="after")
    def _check_date_formats(self) -> Self:
        for name, column in self.columns.items():
            needed = DATE_FORMATS.get(column.date_format or "")
            if needed is not None and needed != self.file.options().date_order:
                raise ValueError(f'the date_format of {name!r} needs date_order = "{needed}" under [file]')
        return self

    @field_validator("country")
    @classmethod
    def _check_country(cls, stated: str | None) -> str | None:
        return country_code(stated)

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        parsed_rules(self.rules or (), {name: column.type for name, column in self.columns.items()})
        return self

    @model_validator(mode="before")
    @classmethod
    def _describe_person(cls, stated: Any) -> Any:
        """The person column needs no entry of its own."""
        if not isinstance(stated, Mapping):
            return stated
        person, columns = stated.get("person"), stated.get("columns", {})
        if person is True or "no_person" in stated:
            raise ValueError("person names a column, or is false if each row is a different person")
        if person is False:
            return {**stated, "person": None, "no_person": True}
        if not isinstance(person, str) or not isinstance(columns, Mapping) or person in columns:
            return stated
        return {**stated, "columns": {**columns, person: Column(role=Role.IDENTIFIER, type=ColumnType.TEXT)}}


SchemaSource: TypeAlias = Schema | PathLike | Mapping[str, Any]


def load_schema(source: SchemaSource) -> Schema:
    """Load and check a schema.

    `source` is a TOML file, a mapping of the same shape, or a `Schema`. The paths of hierarchies in a file
    are relative to its folder.

    Example:

        >>> schema = load_schema({"person": "id", "columns": {"age": {"bounds": [18, 100]}}})
    """
    if isinstance(source, Schema):
        return source
    if isinstance(source, Mapping):
        check_format("The schema", source.get("format", SCHEMA_FORMAT), SCHEMA_FORMAT)
        return validated(source, Schema, source="The schema")
    content = read_toml(source)
    check_format(source, content.get("format", SCHEMA_FORMAT), SCHEMA_FORMAT)
    schema = validated(content, Schema, source=source)
    located = {
        name: column.model_copy(update={"hierarchy": Path(source).parent / column.hierarchy})
        for name, column in schema.columns.items()
        if column.hierarchy is not None
    }
    return schema.model_copy(update={"columns": schema.columns | located})


def country_code(stated: str | None) -> str | None:
    """A country's two letters, in capitals."""
    if stated is not None and not (len(stated) == 2 and stated.isascii() and stated.isalpha()):
        raise InputError(f"A country is two letters, such as US, GB or FR, not {stated!r}.")
    return None if stated is None else stated.upper().replace("UK", "GB")


def _bound(stated: object) -> Any:
    if type(stated) is datetime.date:
        return stated
    if isinstance(stated, int | float) and not isinstance(stated, bool) and abs(stated) < 1e300:
        return float(stated)
    try:
        return datetime.date.fromisoformat(stated if isinstance(stated, str) else "")
    except ValueError:
        raise ValueError(f"{stated!r} is neither a finite number nor a date such as 1990-01-31") from None


def _category(stated: object) -> str:
    """A listed value, spelt as the reader spells a cell."""
    if isinstance(stated, bool):
        return str(stated).lower()
    if isinstance(stated, float) and math.isfinite(stated) and stated.is_integer():
        return str(int(stated))
    if not isinstance(stated, str | int | float | datetime.date) or not str(stated).strip():
        raise ValueError(f"{stated!r} cannot be a value; an empty cell is a missing one, and is not listed")
    return unicodedata.normalize("NFC", str(stated).strip()).translate(_PLAIN_SPACES)
