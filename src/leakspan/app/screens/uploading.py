"""A button that copies a file from anywhere on this computer into the app's folder."""

import json
from collections.abc import Callable
from typing import Any

from leakspan.app import limits
from leakspan.app.screens.widgets import box, icon, language, speak, text
from leakspan.app.transfers import TOO_LARGE
from leakspan.report.words import Words, say

_COPYING = say("Copying…", "Copie en cours…")
_FAILED = say("The file could not be copied.", "Le fichier n'a pas pu être copié.")


def upload_button(
    label: Words, uploaded: Callable[[str], Any], classes: str = "", *, numbered: bool = False
) -> None:
    """`uploaded` gets the file's name in the folder. One that is taken is refused, or else `numbered`."""

    def hear(event: Any) -> Any:
        outcome = event.args
        errors = {"large": speak(TOO_LARGE), "failed": speak(_FAILED)}
        message = errors.get(outcome.get("trouble"), outcome.get("error", {}).get(language(), ""))
        error.set_text(message)
        status.set_text(speak(_COPYING) if outcome.get("started") else "")
        return uploaded(outcome["name"]) if "name" in outcome else None

    with box("field"):
        with box(f"button upload {classes}", "label"):
            icon("upload_file")
            text(label, tag="span")
            script = (
                f"(event) => upload(event.target, {limits.UPLOAD_BYTES.most}, {json.dumps(numbered)}, emit)"
            )
            box(tag="input", type="file", aria_label=label).on("change", hear, js_handler=script)
        status = text("", "hint", role="status")
        error = text("", "error", role="alert")
