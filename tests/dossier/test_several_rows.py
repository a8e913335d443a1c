"""A dossier of 0.1.0, in whose table ten people of one town all have HIV, and one has twenty other rows.

Tables `a` (entropy l = 10) and `b` (l = 2) released that town as a class; `b` has no person column.
Table `c` (k = 20, l = 2) merged it with the other town.
"""

import shutil
from pathlib import Path

from leakspan.dossier import check


def test_check_fails_the_guarantee_that_was_false_and_warns_where_it_cannot_tell(tmp_path, caplog):
    shutil.unpack_archive(Path(__file__).with_name("several_rows_0_1_0.zip"), tmp_path)
    (failed,) = check(tmp_path).faults
    assert failed.subject == "tables.a"
    assert "given away for 10 people, not 0" in failed.fault
    assert "distinct l of 1" in failed.fault
    assert "tables.b: leakspan 0.1.0 let" in caplog.text
