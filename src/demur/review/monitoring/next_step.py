"""The one command that fits what the monitor has found."""

import shlex

from demur.policy.tied import only_cost
from demur.review.account.files import Files
from demur.review.account.results import Account
from demur.review.monitoring.results import ModelStatus, ReplacedClass

_SUGGESTED = 0.05


def next_command(
    files: Files, models: list[ModelStatus], log: str, max_error: float | None
) -> str | None:
    """Return a command in which words in capitals stand for the user's files, or None."""
    in_use, log = [model for model in models if model.in_use], shlex.quote(log)
    for model in in_use:
        # What looks like a merge may be a fault, and a challenger answers both.
        if renamed := [each for each in model.replaced_classes if each.is_new]:
            return renaming_command(renamed, "MODEL")
    accounts = [account for model in in_use for account in model.accounts]
    for account in accounts:
        if account.state == "broken":
            return _answer_to_alarm(files, account, log, max_error)
    for account in accounts:
        if account.state == "not known":
            return _answer_to_doubt(account, log)
    return None


def renaming_command(replaced: list[ReplacedClass], model: str) -> str:
    options = (f"--rename-class {shlex.quote(f'{each.old}={each.new}')}" for each in replaced)
    return f"demur export {shlex.quote(model)} {' '.join(options)} -o {shlex.quote(model)}"


def _answer_to_alarm(files: Files, account: Account, log: str, max_error: float | None) -> str:
    card = files.cards[account.file]
    if files.is_replaced(account.file):  # something still runs it, and this shows each file's hash
        return "demur inspect MODEL"
    if only_cost(card) is not None or not card.columns:
        return f"demur review export {log} -o answers.csv"
    command = f"demur renew MODEL --log {log}"
    if max_error is not None:
        command += f" --max-error {max_error:g}"
    return command if card.training is None else f"{command} --history TRAINING_TABLE"


def _answer_to_doubt(account: Account, log: str) -> str:
    if account.doubt in ("no promise", "another cost"):
        return f"demur monitor {log} --max-error {_SUGGESTED}"
    if account.doubt in ("second opinions", "passed over"):
        return f"demur review queue {log} -o queue.csv --by ANOTHER_REVIEWER"
    if account.missing.not_reached or account.missing.passed_over or account.doubt == "unanswered":
        return f"demur review queue {log} -o queue.csv"
    if account.doubt == "outcomes":
        return f"demur review answer {log} OUTCOMES --truth"
    return f"demur score MODEL TABLE -o scored.csv --log {log} --spot-check SHARE"
