"""What a sweep's folder holds already. A run is known by its provenance, whatever its name."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hiergen.errors import InputError
from hiergen.provenance import Provenance
from hiergen.results.folder import ResultFolder
from hiergen.results.listing import ListedRun, read_listing

log = logging.getLogger(__name__)


class EarlierRuns:
    def __init__(self, out: Path) -> None:
        self.runs, self.file = out / "runs", out / "runs.csv"
        listed = read_listing(out) if (out / "results.csv").exists() else []
        self.records = {run.run: run for run in listed if run.finished}
        self.known = {run.run: run.provenance for run in self.records.values()}
        for folder in sorted(self.runs.glob("*")):
            if held := ResultFolder(folder).provenance():
                self.known[folder.name] = held
        self.by_data = defaultdict(list)
        for name, held in self.known.items():
            self.by_data[held.data.text, held.model and held.model.seed].append(name)

    def folder_for(self, wanted: Provenance) -> ResultFolder:
        alike = self.by_data[wanted.data.text, wanted.model and wanted.model.seed]
        name = next((n for n in alike if not self.known[n].differences(wanted)), wanted.run_name)
        folder = ResultFolder(self.runs / name)
        if folder.log.exists() and not folder.provenance():  # damaged, but its name vouches for it
            folder.record(self.known.get(name, wanted))
        return folder

    def finished(self, planned: ListedRun) -> ListedRun | None:
        """None if there is work to do: to train it, or to score it again."""
        folder, record = ResultFolder(self.runs / planned.run), self.records.get(planned.run)
        if folder.holds_scores_of(planned.provenance):
            return planned.with_result(folder)
        if (
            not record
            or (planned.provenance.asking and folder.result())
            or (folder.predictions("valid") if folder.result() else folder.checkpoint).exists()
        ):
            return None
        then, task = record.provenance, planned.provenance.task
        if not then.has_rules_of(task):
            if then.task.rules and not task.built_in:
                raise self._only_record(f"runs that were scored before {task.name} changed")
            doubt = (
                "may have changed since, but its runs cannot be scored again without their folders"
            )
            log.warning("%s: %s %s", self.file, task.name, doubt)
        made = then.replace(
            task=then.task.replace(built_in=task.built_in), data=planned.provenance.data
        )
        own = planned.model_dump(include={"seed", "labels", "options", "grid"})
        return record.replace(**own, provenance=made)

    def check_kept(self, names: Iterable[str]) -> None:
        """The tables are about to list only these runs."""
        for name in self.records.keys() - set(names):
            if not ResultFolder(self.runs / name).result():
                raise self._only_record(f"the run {name}, which this experiment does not have")

    def _only_record(self, of: str) -> InputError:
        return InputError(f"holds the only record of {of}; choose another folder", self.file)
