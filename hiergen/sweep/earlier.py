"""What a sweep's folder holds already. A run is known by its provenance, whatever its name."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from hiergen.errors import InputError
from hiergen.formats import KnownFacts, require_named_variant
from hiergen.provenance import Provenance
from hiergen.results.folder import ResultFolder
from hiergen.results.listed import ListedRun
from hiergen.results.listing import read_listing
from hiergen.results.result import DIVERGED

log = logging.getLogger(__name__)


class EarlierRuns:
    """The runs in a sweep's tables and in its runs/, set beside the runs that are now `wanted`."""

    def __init__(self, out: Path, wanted: Sequence[Provenance]) -> None:
        self.out = out
        self.wanted = wanted
        facts = KnownFacts(wanted)
        listed = read_listing(out) if (out / "results.csv").exists() else []
        self.rows = {
            run.run: run.replace(provenance=facts.complete(run.provenance))
            for run in listed
            if run.finished
        }
        self.provenances = {name: run.provenance for name, run in self.rows.items()}
        for path in sorted(out.glob("runs/*")):
            stored = ResultFolder(path).provenance()
            if stored:
                self.provenances[path.name] = facts.complete(stored)

    def folder(self, name: str) -> ResultFolder:
        """Return the folder of the run with this name."""
        return ResultFolder(self.out / "runs" / name)

    def names(self) -> list[str]:
        """Choose the folder of each wanted run.

        It is the one that has its very scores. Failing that, it is one that has its model and that
        no other run needs, so that changed rules or evaluation splits train nothing again.
        """
        by_scores = {stored.scores_key: name for name, stored in self.provenances.items()}
        taken = {by_scores.get(wanted.scores_key) for wanted in self.wanted}
        spare = defaultdict(list)
        for name, stored in self.provenances.items():
            if name not in taken:
                spare[stored.task.name, stored.work_key].append(name)

        for wanted in self.wanted:
            if wanted.scores_key not in by_scores:
                alike = spare[wanted.task.name, wanted.work_key]
                name = self._take(alike, wanted) or self._new_name(wanted, by_scores.values())
                by_scores[wanted.scores_key] = name
        return [by_scores[wanted.scores_key] for wanted in self.wanted]

    def _take(self, names: list[str], wanted: Provenance) -> str | None:
        """Remove and return one of the names, if possible that of a run scored on the wanted rows."""
        if not names:
            return None
        on_its_rows = [n for n in names if self.provenances[n].data.text == wanted.data.text]
        name = (on_its_rows or names)[0]
        names.remove(name)
        return name

    def _new_name(self, wanted: Provenance, taken: Iterable[str]) -> str:
        """A folder keeps its name when it is scored on other rows, so a run's own may be in use."""
        in_use = {*self.provenances, *taken}
        if wanted.run_name not in in_use:
            return wanted.run_name
        numbered = (f"{wanted.run_name}-{number}" for number in count(2))
        return next(name for name in numbered if name not in in_use)

    def repair(self, planned: ListedRun) -> None:
        """Write run.json again in a run's folder whose records are damaged. Its name vouches for it."""
        folder = self.folder(planned.run)
        if folder.log.exists() and not folder.provenance():
            folder.write_request(self.provenances.get(planned.run, planned.provenance))

    def finished(self, planned: ListedRun) -> ListedRun | None:
        """Return the run if it is finished. Return None if it is to be trained, asked or scored."""
        folder = self.folder(planned.run)
        finished = self._in_folder(folder, planned.provenance) or self._in_tables(folder, planned)
        return finished.in_place_of(planned) if finished else None

    def _in_folder(self, folder: ResultFolder, wanted: Provenance) -> ListedRun | None:
        result = folder.result_for(wanted)
        if result is None:
            return None
        is_current = result.provenance.scores_key == wanted.scores_key
        if is_current or result.status == DIVERGED:
            return ListedRun.of(result, folder)
        if wanted.asking or folder.can_rescore(result, wanted):
            return None
        return self._as_it_was_scored(ListedRun.of(result, folder), wanted)

    def _in_tables(self, folder: ResultFolder, planned: ListedRun) -> ListedRun | None:
        """The tables count only where too little of the run's folder is left to work from."""
        row = self.rows.get(planned.run)
        if row is None or folder.result() or folder.checkpoint.exists():
            return None
        if row.provenance.scores_key == planned.provenance.scores_key:
            return row
        task = planned.provenance.task
        if not task.built_in and row.provenance.task.rules not in ("", task.rules):
            raise self._only_record(f"runs that were scored before {task.name} changed")
        return self._as_it_was_scored(row, planned.provenance)

    def _as_it_was_scored(self, run: ListedRun, wanted: Provenance) -> ListedRun:
        """Keep scores that cannot be made again. They stand under their own signature."""
        log.warning(
            "%s: the runs of %s were scored under other rules or splits than today's, and their "
            "weights are gone, so those scores stay",
            self.out,
            wanted.task.name,
        )
        return run

    def require_kept(self, names: Iterable[str]) -> None:
        """Refuse to write tables of only these runs, if that would lose the only record of another."""
        unwanted = sorted(self.rows.keys() - set(names))
        asked_for = [(self.rows[name].provenance, self.rows[name].options) for name in unwanted]
        require_named_variant(asked_for, self.out / "runs.csv")
        for name in unwanted:
            if not self.folder(name).result():
                raise self._only_record(f"the run {name}, which this experiment does not have")

    def _only_record(self, what: str) -> InputError:
        cause = f"holds the only record of {what}; choose another folder"
        return InputError(cause, self.out / "runs.csv")
