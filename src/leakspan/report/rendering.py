"""From Python, what each command shows: terminal text, JSON and the HTML page."""

import importlib
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.stored import jsonable
from leakspan.report.document import JSON_FORMAT, View
from leakspan.report.html import write_page
from leakspan.report.terminal import print_section
from leakspan.report.words import Language

# By name, so that showing one kind of result does not import what makes the others.
_VIEWS = {
    "Accounting": ("views.models.accounting", "accounting_view"),
    "Anonymisation": ("views.tables.anonymise", "anonymise_view"),
    "AttributeResult": ("views.models.inference_attribute", "attribute_view"),
    "AuditResult": ("views.models.audit", "audit_view"),
    "Calibration": ("views.models.accounting", "calibration_view"),
    "Embedding": ("views.models.embedding", "embedding_view"),
    "EngineReport": ("views.models.pytorch", "engine_view"),
    "Linkage": ("views.tables.linkage", "linkage_view"),
    "MembershipResult": ("views.models.inference_membership", "membership_view"),
    "Model": ("views.models.training", "model_view"),
    "Prediction": ("views.models.training", "prediction_view"),
    "Probe": ("views.algorithms.probe", "probe_view"),
    "QueryPreview": ("views.statistics.query", "preview_view"),
    "QueryResult": ("views.statistics.query", "query_view"),
    "Risk": ("views.tables.risk", "risk_view"),
    "Scan": ("views.tables.scan", "scan_view"),
    "Statement": ("views.ledger", "ledger_view"),
    "Synthesis": ("views.algorithms.synthesis", "synthesis_view"),
    "Training": ("views.models.training", "training_view"),
    "Verification": ("views.algorithms.synthesis", "verification_view"),
}


def show(result: object, *, language: Language | str = Language.EN) -> None:
    """Print a result as its command does."""
    print_section(_view(result).section, checks.choice("language", language, Language))


def to_json(result: object) -> dict[str, Any]:
    """The object that the result's command prints with `--json`."""
    return {"format": JSON_FORMAT, **jsonable(_view(result).json)}


def write_report(
    result: object, *, out: PathLike, language: Language | str = Language.EN, force: bool = False
) -> None:
    """Write the page that the result's command writes with `--report`."""
    write_page(_view(result).section, out, checks.choice("language", language, Language), force=force)


def _view(result: object) -> View:
    kind = type(result)
    if not kind.__module__.startswith("leakspan.") or kind.__name__ not in _VIEWS:
        raise InputError(f"There is no report for a {kind.__name__}. Give what a leakspan function returned.")
    module, function = _VIEWS[kind.__name__]
    view: View = getattr(importlib.import_module(f"leakspan.report.{module}"), function)(result)
    return view
