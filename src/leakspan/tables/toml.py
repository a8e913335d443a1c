"""TOML files checked against a Pydantic model, with errors that name the file, the key and the fix."""

import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from leakspan.core.errors import InputError, suggestion
from leakspan.core.files import PathLike, read_text
from leakspan.tables import limits

ParsedModel = TypeVar("ParsedModel", bound=BaseModel)
_MOST_FAULTS_LISTED = 5


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limits.TOML_BYTES))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read.") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def validated(content: Mapping[str, Any], model: type[ParsedModel], *, source: PathLike) -> ParsedModel:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        listed = " ".join(_explained(fault, model) for fault in faults[:_MOST_FAULTS_LISTED])
        raise InputError(f"{source}: {listed}") from None


def _explained(fault: Mapping[str, Any], model: type[BaseModel]) -> str:
    location = fault["loc"]
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in location)
    match fault["type"]:
        case "extra_forbidden":
            return (
                f"{key} is not a known key. {suggestion(str(location[-1]), _keys_at(model, location[:-1]))}"
            )
        case "missing":
            return f"{key} is missing."
        case "enum" | "literal_error":
            known = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{key} cannot be {fault['input']!r}. {suggestion(str(fault['input']), known)}"
        case "value_error":
            message = str(fault["ctx"]["error"]).removesuffix(".")
        case _:
            message = fault["msg"].replace("Input should", "it should")
    message += "" if message.endswith("?") else "."
    return f"{key}: {message}" if key else message


def _keys_at(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    """The keys allowed at `location`. Parts that are no field, such as a column's name, are passed over."""
    skip = False
    for part in location:
        field = _fields(model).get(str(part))
        if skip or field is None:
            skip = False
            continue
        model = next(_models_in(field), model)
        skip = str in get_args(field)
    return list(_fields(model))


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    arguments = get_args(annotation)
    if not arguments and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in arguments:
        yield from _models_in(argument)
