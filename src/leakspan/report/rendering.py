"""From Python, what each command shows: terminal text, JSON and the HTML page."""

import html
import importlib
from typing import Any

from leakspan.core import checks
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike
from leakspan.core.stored import jsonable
from leakspan.report.document import JSON_FORMAT, View
from leakspan.report.html import page, write_page
from leakspan.report.terminal import print_section
from leakspan.report.words import Language

_FRAME_STYLE = "width: 100%; height: 32rem; border: 0; resize: vertical"

# By name, so that showing one kind of result does not import what makes the others.
_VIEWS = {
    "Accounting": ("report.views.models.accounting", "accounting_view"),
    "Anonymisation": ("report.views.tables.anonymise", "anonymise_view"),
    "AttackedQuery": ("report.views.statistics.query", "attacked_view"),
    "AttributeResult": ("report.views.models.inference_attribute", "attribute_view"),
    "AuditResult": ("report.views.models.audit", "audit_view"),
    "AuditVerdict": ("report.views.values", "verdict_view"),
    "Bulletin": ("report.views.statistics.bulletin", "bulletin_view"),
    "BulletinFloor": ("report.views.statistics.bulletin", "bulletin_floor_view"),
    "BulletinPreview": ("report.views.statistics.bulletin", "bulletin_preview_view"),
    "Calibration": ("report.views.models.accounting", "calibration_view"),
    "Certificate": ("report.views.values", "certificate_view"),
    "Checked": ("dossier.pages.views", "checked_view"),
    "ClaimAudit": ("report.views.models.claim_audit", "claim_audit_view"),
    "Comparison": ("report.views.tables.comparison", "comparison_view"),
    "Dossier": ("dossier.pages.views", "dossier_view"),
    "Draft": ("dossier.pages.views", "draft_view"),
    "Embedding": ("report.views.models.embedding", "embedding_view"),
    "EngineReport": ("report.views.models.pytorch", "engine_view"),
    "Entry": ("report.views.ledger", "entry_view"),
    "Export": ("report.views.models.scorecard", "export_view"),
    "GenerationFloor": ("report.views.synthetic.attacks", "generation_floor_view"),
    "GenerationPreview": ("report.views.synthetic.table", "generation_preview_view"),
    "FunctionRelease": ("report.views.algorithms.worth", "function_release_view"),
    "Ledger": ("report.views.ledger", "open_ledger_view"),
    "Linkage": ("report.views.tables.linkage", "linkage_view"),
    "MembershipResult": ("report.views.models.inference_membership", "membership_view"),
    "Model": ("report.views.models.training", "model_view"),
    "Prediction": ("report.views.models.training", "prediction_view"),
    "PricedPlan": ("dossier.pages.views", "priced_view"),
    "Probe": ("report.views.algorithms.probe", "probe_view"),
    "QueryFloor": ("report.views.statistics.query", "floor_view"),
    "QueryPreview": ("report.views.statistics.query", "preview_view"),
    "QueryResult": ("report.views.statistics.query", "query_view"),
    "Risk": ("report.views.tables.risk", "risk_view"),
    "RowInference": ("report.views.synthetic.attacks", "row_inference_view"),
    "Scan": ("report.views.tables.scan", "scan_view"),
    "Schema": ("report.views.values", "schema_view"),
    "Scorecard": ("report.views.models.training", "scorecard_view"),
    "ScorecardAudit": ("report.views.models.scorecard_audit", "scorecard_audit_view"),
    "Statement": ("report.views.ledger", "ledger_view"),
    "Synthesis": ("report.views.algorithms.synthesis", "synthesis_view"),
    "SyntheticTable": ("report.views.synthetic.table", "synthetic_view"),
    "Table": ("report.views.values", "table_view"),
    "TradeOff": ("report.views.values", "trade_off_view"),
    "Training": ("report.views.models.training", "training_view"),
    "Verification": ("report.views.algorithms.synthesis", "verification_view"),
}


def show(result: object, *, language: Language | str = Language.EN) -> None:
    """Print a `result` of any leakspan function as its command does, in `language` ("en" or "fr").

    Example:

        >>> show(result, language="fr")
    """
    print_section(_view(result).section, checks.choice("language", language, Language))


def to_json(result: object) -> dict[str, Any]:
    """The object that the command of a `result` prints with `--json`.

    Example:

        >>> json.dumps(to_json(result))
    """
    return {"format": JSON_FORMAT, **jsonable(_view(result).json)}


def write_report(
    result: object, *, out: PathLike, language: Language | str = Language.EN, force: bool = False
) -> None:
    """Write the HTML page that the command of a `result` writes with `--report`.

    `out` is the file to write, and `force` replaces an existing one. `language` is "en" or "fr".

    Example:

        >>> write_report(result, out="report.html")
    """
    write_page(_view(result).section, out, checks.choice("language", language, Language), force=force)


def notebook_html(result: object) -> str:
    """The result's page, in a frame that keeps its style apart from the notebook's."""
    source, title = html.escape(page(_view(result).section)), type(result).__name__
    return f'<iframe sandbox title="{title}" style="{_FRAME_STYLE}" srcdoc="{source}"></iframe>'


def _view(result: object) -> View:
    kind = type(result)
    if not kind.__module__.startswith("leakspan.") or kind.__name__ not in _VIEWS:
        raise InputError(f"There is no report for a {kind.__name__}. Give what a leakspan function returned.")
    module, function = _VIEWS[kind.__name__]
    view: View = getattr(importlib.import_module(f"leakspan.{module}"), function)(result)
    return view
