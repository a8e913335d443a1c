"""What the server holds while it runs: processes, and what the user agreed to. A restart loses no work."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nicegui import background_tasks

from leakspan.app.jobs import Job, Returned, Worker
from leakspan.app.project import Project, stamp
from leakspan.app.tasks import plans, tuning
from leakspan.core.errors import InputError
from leakspan.core.leftovers import claimed, partial_name, remove_abandoned


class Session:
    """`reader` and `estimator` answer a screen's quick questions, and keep the table in memory between them.

    All that is long, spends, or runs the user's code is a job, in a process of its own.
    """

    def __init__(self, root: Path, scratch: Path) -> None:
        self.root, self.scratch = root, scratch
        self.reader, self.estimator = Worker(scratch), Worker(scratch)
        self._jobs: dict[tuple[str, Path], Job[Any]] = {}
        self._agreed: set[str] = set()

    def warm_up(self) -> None:
        background_tasks.create(self.reader.call(plans.load))
        background_tasks.create(self.estimator.call(tuning.warm_up))

    def latest(self, purpose: str, subject: Path) -> Job[Any] | None:
        return self._jobs.get((purpose, subject.resolve()))

    def job(
        self,
        purpose: str,
        subject: Path,
        key: Hashable,
        function: Callable[..., Returned],
        *arguments: object,
    ) -> Job[Returned]:
        """The job with this `key`, so that a reload finds it again; or a new one, in place of the last."""
        last = self.latest(purpose, subject)
        if last is not None and last.key == key and not last.failed:
            return last
        if last is not None:
            last.cancel()
        job = self._jobs[purpose, subject.resolve()] = Job(self.scratch, key, function, *arguments)
        return job

    def checking(self, dossier: Path) -> "Job[plans.Inspection]":
        return self.job("check", dossier, tuple(stamp(dossier)), plans.inspect, dossier)

    def agree(self, code_digest: str) -> None:
        self._agreed.add(code_digest)

    def may_run_code(self, project: Project) -> bool:
        return not project.code or project.code_digest() in self._agreed

    def stop(self) -> None:
        workers = [self.reader, self.estimator, *(job.worker for job in self._jobs.values())]
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.wait()


@contextmanager
def opened_session(root: Path) -> Iterator[Session]:
    """Scratch files may hold data, so they stay in a hidden folder of `root`. One that a crash left goes."""
    remove_abandoned(root)
    try:
        scratch = TemporaryDirectory(
            prefix=partial_name(root / "app").name, dir=root, ignore_cleanup_errors=True
        )
    except OSError as error:
        raise InputError(f"Cannot write in {root}: {error.strerror}.") from error
    with scratch, claimed(Path(scratch.name)):
        Path(scratch.name, "in-use").touch()
        session = Session(root, Path(scratch.name))
        try:
            yield session
        finally:
            session.stop()
