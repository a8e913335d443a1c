"""Limits of the app."""

from leakspan.core.limits import Limit

UPLOAD_BYTES = Limit(2 * 2**30, "bytes in a file that is uploaded to the app")
LISTED_ENTRIES = Limit(20_000, "files and folders that the app looks through to list tables")
CODE_BYTES = Limit(4 * 2**20, "bytes in a Python file that the app shows for consent")
