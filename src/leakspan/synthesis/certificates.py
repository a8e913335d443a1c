"""`check_certificate`: which checker a certificate needs."""

from leakspan.core import limits as core_limits
from leakspan.core.errors import InputError
from leakspan.core.files import PathLike, read_bytes, read_text
from leakspan.synthesis.errors import InvalidCertificate, Undecided
from leakspan.synthesis.frontend.lower import load, lower_claim
from leakspan.synthesis.frontend.signature import check_signature
from leakspan.synthesis.frontend.source import Source, check_untampered, from_file, from_text
from leakspan.synthesis.inputs import Differ
from leakspan.synthesis.proof import checker
from leakspan.synthesis.proof.certificate import Certificate, Core, digest, read_certificate
from leakspan.synthesis.proof.program import Name, Program
from leakspan.synthesis.proof.solver import Effort
from leakspan.synthesis.records.checker import check_gated


def check_certificate(certificate: Certificate | PathLike, file: PathLike) -> Certificate:
    """Check that a certificate proves its claim about a Python file.

    `certificate` is a `Certificate` or the path of one. `file` defines the function; it is read and never
    run. Returns the certificate, whose fields say what is proved. Raises `PrivacyError` if it proves nothing.
    A certificate with no `core` is about a text as the front end reads it, so that check trusts more code.

    Example:

        >>> proof = check_certificate("flag.json", "flag.py")
        >>> print(proof.function, proof.claim)
    """
    stated = certificate if isinstance(certificate, Certificate) else read_certificate(certificate)
    if digest(read_text(file, core_limits.STORED_FILE_BYTES)) != stated.source_sha256:
        raise InvalidCertificate(f"{file} is not the file that the certificate is for: its digest differs.")
    try:
        if stated.core is not None:
            checker.check_module(stated, read_bytes(file, core_limits.STORED_FILE_BYTES), Effort())
        elif stated.gate is not None:
            check_gated(stated, read_bytes(file, core_limits.STORED_FILE_BYTES), Effort())
        else:
            _check_text(stated, from_file(file, stated.function))
    except (Undecided, InputError) as error:
        raise InvalidCertificate(f"The certificate does not prove {file} private. {error}") from error
    return stated


def matches_draft(certificate: Certificate) -> bool:
    """Whether the draft, by whose digest a ledger names the program, is read as the certificate's core."""
    if certificate.draft is None:
        return True
    try:
        program = load(from_text(certificate.draft, "the draft", certificate.function), certificate.private)
    except (Undecided, InputError):
        return False
    return Core(program=program, claim=Name("epsilon")).model_dump(mode="json") == certificate.core


def check_own_terms(certificate: Certificate, program: Program) -> None:
    stated = certificate.differ, certificate.claim, certificate.assume
    if program.grid is not None and stated != (program.grid.differ, "epsilon", ()):
        raise InputError(
            "A certificate of a synthesised function is for its own kind of neighbours, "
            "the claim epsilon and no further assumption."
        )


def _check_text(certificate: Certificate, source: Source) -> None:
    check_untampered(source)
    if certificate.differ is Differ.RECORD:
        raise Undecided("A function of records needs a gate.")
    program = load(source, certificate.private, certificate.assume)
    check_signature(source, program)
    checker.check(certificate, program, lower_claim(certificate.claim, program), Effort())
    check_own_terms(certificate, program)
