"""A team that uses demur through its public functions, in a world that remembers the truth."""

import itertools
import os
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from world.cases import CLASSES, FIRST_DAY, INPUTS, NO_DRIFT, draw_cases
from world.models import held_out, history, labelled, model_file
from world.people import ANA, OUTCOMES
from world.readings import Promise, guarantees_of, state_in

import demur
from demur import review
from demur.export import rebuild

DAY = 86_400


@dataclass(frozen=True)
class Setting:
    """What stays the same in one world. `max_error` is given to `monitor` and `renew`."""

    policy: str = "guarantee"
    reviewers: tuple = (ANA,)
    outcomes: str = "none"
    spot_check: float = 0.4
    cases_a_day: int = 400
    max_error: float | None = None
    trains_challengers: bool = False


@cache
def fresh_cases():
    return draw_cases(np.random.default_rng(3), 10_000, first=3 * 10**6)


@cache
def fresh_probabilities(drift):
    return drift.probabilities(fresh_cases())


@contextmanager
def new_world(seed=0, setting=None, **changes):
    """Yield a world with its own folder and its own clock."""
    with TemporaryDirectory() as folder:
        world = World(Path(folder), seed, setting or Setting(**changes))
        with patch("time.time", world.tick):
            yield world


class Interrupted(BaseException):
    """Stands in for the end of the process."""


class World:
    """Files are known by their hashes, and classes by the names that they had at the start.

    Attributes:
        cases: all so far by their IDs, each with its true label.
        decisions: all so far, each with its `file`, `guess`, `drift` and whether it `is_wrong`.
        answers: the latest answer that each reviewer gave for each decision ID.
        names: what each class is called now.
        commands: today's commands that wrote to the log, ready to be run again.
    """

    def __init__(self, folder, seed, setting):
        self.folder, self.setting, self.rng = folder, setting, np.random.default_rng(seed)
        self.log, self.path = folder / "log.db", folder / "model.onnx"
        self.now, self.day, self.drift = FIRST_DAY.timestamp(), 0, NO_DRIFT
        self.cases, self.decisions = pd.DataFrame(), pd.DataFrame()
        self.answers, self.answered, self.outcomes, self.commands = {}, set(), set(), []
        self.names = {name: name for name in CLASSES}
        self.paths, self.models, self._fresh = {}, {}, {}
        self.capacity = None
        self.path.write_bytes(model_file(setting.policy))
        self.deployed = self.live

    def tick(self):
        self.now += 0.001
        return self.now

    @property
    def live(self):
        """The file that is in place."""
        return self.keep(self.path)

    def keep(self, path):
        """Keep a copy of a model file, and return its hash."""
        content = path.read_bytes()
        for file, copy in self.paths.items():
            if copy.read_bytes() == content:
                return file
        model = demur.load(path)
        file = model.content_hash
        self.models[file], self.paths[file] = model, self.folder / f"{file}.onnx"
        self.paths[file].write_bytes(content)
        return file

    # A day's work

    def work(self, days=1):
        """Score each day's new cases, review them, and store the outcomes that have come."""
        for _ in range(days):
            self.wait(days=1)
            cases = self.new_cases()
            try:
                self.score(cases, capacity=self.capacity)
            except demur.InputError as error:  # the rules demand more reviews
                assert "is too small" in str(error)
                self.score(cases)
            for index in self.rng.permutation(len(self.setting.reviewers)):
                self.review(self.setting.reviewers[index])
            self.store_outcomes()

    def wait(self, days):
        self.now, self.day, self.commands = self.now + days * DAY, self.day + days, []

    def new_cases(self, n_cases=None):
        n_cases = n_cases or self.setting.cases_a_day
        cases = draw_cases(self.rng, n_cases, day=self.day, first=len(self.cases), drift=self.drift)
        cases = cases.assign(drift=self.drift, day=self.day).set_index("id", drop=False)
        self.cases = pd.concat([self.cases, cases.rename_axis(None)])
        return self.cases.tail(n_cases)

    def score(self, cases, file=None, capacity=None):
        file, output = file or self.live, self.folder / "scored.parquet"
        cases = cases.reset_index(drop=True)
        options = {"id_column": "id", "spot_check": self.setting.spot_check, "capacity": capacity}
        self.run(demur.score, self.models[file], cases[INPUTS], output, log=self.log, **options)
        scored = pd.read_parquet(output, columns=["best_guess", "rejected", "reason"])
        guess = scored.pop("best_guess").map(self.first_name)
        decided = cases.join(scored).assign(file=file, guess=guess, is_wrong=guess != cases.label)
        self.decisions = pd.concat([self.decisions, decided], ignore_index=True)

    def queue(self, **options):
        path = self.folder / "queue.csv"
        path.unlink(missing_ok=True)
        review.queue(self.log, path, **options)
        return pd.read_csv(path, dtype=str).reindex(columns=["decision_id", "id"])

    def review(self, reviewer):
        """Return the reviewer's queue with their answers, or None if they had no work."""
        if self.day > reviewer.last_day:
            return None
        sheet = self.queue(by=reviewer.name, limit=reviewer.limit)
        if sheet.empty:
            return None
        answers = reviewer.answers(self.cases.loc[sheet.id], self.rng)
        sheet["answer"] = [self.names.get(answer, "") for answer in answers]
        self.run(review.answer, self.log, sheet, by=reviewer.name)
        given = sheet[sheet.answer != ""]
        self.answers |= {(reviewer, row.decision_id): row.answer for row in given.itertuples()}
        self.answered |= set(given.id)
        return sheet

    def store_outcomes(self):
        decided = self.decisions.drop_duplicates("id")
        is_due = decided.day + OUTCOMES[self.setting.outcomes](decided) <= self.day
        new = decided[is_due & ~decided.id.isin(self.outcomes)]
        if len(new):
            table = pd.DataFrame({"id": new.id, "answer": new.label.map(self.names)})
            self.run(review.answer, self.log, table, truth=True)
            self.outcomes |= set(new.id)

    def run(self, command, *arguments, **options):
        command(*arguments, **options)
        self.commands.append(partial(command, *arguments, **options))

    # Asking demur

    def monitor(self, **options):
        options = {"max_error": self.setting.max_error} | options
        return review.monitor(self.log, drift=False, **options)

    def state(self, **options):
        return state_in(self.monitor(**options))

    def renew(self, **options):
        usual = {"max_error": self.setting.max_error}
        if self.setting.trains_challengers:
            usual["history"] = history()
        return demur.renew(self.path, self.log, **usual | options)

    def export(self):
        """Return the path of the log's verdicts, or None if there are none yet."""
        path = self.folder / "verdicts.csv"
        try:
            review.export(self.log, path)
        except demur.InputError as error:
            assert "no answered case" in str(error)
            return None
        return path

    def certify_from_export(self, max_error):
        """Return the file that `tune` makes from the log's verdicts, or None if it refuses."""
        if not (verdicts := self.export()):
            return None
        try:
            tuning = demur.tune(self.path, verdicts, max_error=max_error)
        except demur.InputError:
            return None
        rebuild(self.path, self.folder / "tuned.onnx", tuning=tuning)
        return self.keep(self.folder / "tuned.onnx")

    # Other things that happen

    def score_again(self):
        """Score the last cases again, with the file that is in place now and no capacity."""
        self.score(self.cases.tail(self.setting.cases_a_day))

    def score_again_with_other_inputs(self, cases=None, times=8):
        cases = self.cases.tail(25) if cases is None else cases
        self.score(
            pd.concat(cases.assign(amount=cases.amount + (n + 1) / 100) for n in range(times))
        )

    def score_with_a_wrong_clock(self):
        self.now += 365 * DAY
        self.score(self.new_cases(1))
        self.now -= 365 * DAY

    def score_on_an_old_replica(self):
        self.score(self.new_cases(self.setting.cases_a_day // 3), file=self.deployed)

    def limit_the_capacity(self):
        self.capacity = self.setting.cases_a_day // 4

    def take_a_holiday(self):
        self.wait(days=9)

    def deploy_by_hand(self):
        """Put a file in place that was tuned on cases like today's, if they certify one."""
        today = labelled(draw_cases(self.rng, 3000, first=4 * 10**6, drift=self.drift))
        rows = held_out() if self.drift.noise else today
        with suppress(demur.InputError):
            tuning = demur.tune(self.path, rows.replace({"label": self.names}), max_error=0.1)
            rebuild(self.path, self.path, tuning=tuning)
            self.deployed = self.live

    def put_the_old_file_back(self):
        shutil.copyfile(self.paths[self.deployed], self.path)

    def undo(self):
        try:
            demur.renew(self.path, self.log, undo=True)
        except demur.InputError as error:
            assert "undo" in str(error)

    def renew_with_approval(self):
        proposal = self.folder / "proposal.onnx"
        self.renew(output=proposal)
        if proposal.exists():
            proposal.replace(self.path)

    def interrupt_a_renewal(self):
        """Stop a run just before or just after one of its first two files is moved into place."""
        moments, last, replace = itertools.count(), self.rng.integers(4), os.replace

        def replace_or_stop(*paths, **options):
            if next(moments) == last:
                raise Interrupted
            replace(*paths, **options)
            if next(moments) == last:
                raise Interrupted

        with patch("os.replace", replace_or_stop), suppress(Interrupted):
            self.renew()

    def rename_a_class(self):
        if self.names["deny"] in self.models[self.live].card.classes:
            new_name = self.names["deny"] + "!"
            rebuild(self.path, self.path, rename_class={self.names["deny"]: new_name})
            self.names["deny"], self.deployed = new_name, self.live

    def retire_a_class(self):
        """Cases of the class keep coming, so this happens only where no training would drop it."""
        if not self.setting.trains_challengers:
            rebuild(self.path, self.path, retire_class=["hold"])
            self.deployed = self.live

    # The truth

    @staticmethod
    def first_name(name):
        return name and name.rstrip("!")

    def promises(self, file):
        """Return the guarantees of a file, and the error that the team aims at."""
        card = self.models[file].card
        aim = self.setting.max_error or card.steered_error
        return guarantees_of(card) | ({Promise(aim)} if aim else set())

    def covered(self, decisions, promise):
        """Return the accepted decisions that a promise is about."""
        is_covered = ~decisions.rejected & (decisions.reason != "overflow")
        if promise.guess:
            is_covered &= decisions.guess == self.first_name(promise.guess)
        if promise.region:
            is_covered &= decisions.region == promise.region
        return decisions[is_covered]

    def accepted(self, files, promise):
        """Return the cases of the log that these files accepted, each of them once."""
        decisions = self.decisions[self.decisions.file.isin(files)]
        return self.covered(decisions, promise).drop_duplicates("id")

    def on_fresh_cases(self, file):
        if file not in self._fresh:
            decided = self.models[file].predict(fresh_cases()[INPUTS]).to_pandas()
            guess = decided.best_guess.map(self.first_name)
            self._fresh[file] = decided[["rejected", "reason"]].assign(
                guess=guess, column=guess.map(CLASSES.index), region=fresh_cases().region
            )
        return self._fresh[file]

    def accepted_share(self, file):
        return 1 - self.on_fresh_cases(file).rejected.mean()

    def true_error(self, file, promise, drift=None):
        """Return the expected error of a file on fresh cases. It is 0 if none is accepted."""
        covered = self.covered(self.on_fresh_cases(file), promise)
        right = fresh_probabilities(drift or self.drift)[covered.index, covered.column]
        return 1 - right.mean() if len(right) else 0

    def as_reviewed(self, error):
        """Return what an error looks like in the log. A lone reviewer's slips are part of it."""
        reviewers = {reviewer for reviewer, _ in self.answers}
        return reviewers.pop().disagreement(error) if len(reviewers) == 1 else error
