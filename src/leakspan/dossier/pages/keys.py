"""A release's details come from the views of the commands. Here their flags become the keys of a plan."""

import dataclasses
import json
from functools import partial
from typing import Any

from leakspan.core.options import Option
from leakspan.dossier.kinds.registry import kind_of
from leakspan.dossier.layout import Place
from leakspan.dossier.parts import Budget
from leakspan.report.document import Section
from leakspan.report.words import Text, Words, respelt, say
from leakspan.tables.schema import Schema


def with_plan_keys(section: Section, place: Place) -> Section:
    """Advice on an option that this release has no key for is left out."""
    spelling = partial(_plan_key, place)

    def converted(value: Any) -> Any:
        if isinstance(value, Text):
            return respelt(value, spelling)
        if isinstance(value, list | tuple):
            return [converted(each) for each in value]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{name: converted(each) for name, each in vars(value).items()})
        return value

    return dataclasses.replace(section, blocks=converted(section.blocks))


def _plan_key(place: Place, named: Option) -> Words | None:
    key = f"`{named.keyword}`" if named.value is None else f"`{named.keyword} = {json.dumps(named.value)}`"
    if named.keyword in kind_of(place.kind).wanted.model_fields:
        return key
    if named.keyword in Budget.model_fields:
        return say("{key} under [budget]", "{key} sous [budget]", key=key)
    if named.keyword in Schema.model_fields:
        return say("{key} in the schema", "{key} dans le schéma", key=key)
    return None
