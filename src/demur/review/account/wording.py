"""The account in words: a promise, what broke it, and what would settle a doubt about it."""

from demur.common.errors import quoted
from demur.policy.promises import Promise
from demur.review.account.results import Breach, Doubt, Missing


def in_words(promise: Promise) -> str:
    """Return a phrase such as "the promise that at most 5% of accepted rows are wrong"."""
    rows = "accepted rows"
    if promise.best_guess is not None:
        rows = f"the rows accepted as {quoted(promise.best_guess)}"
    if promise.column is not None:
        rows += f" with {quoted(promise.column)} = {quoted(promise.value)}"
    noun = "promise" if promise.is_guaranteed else "aim"
    return f"the {noun} that at most {100 * promise.max_error:g}% of {rows} are wrong"


def advice_for(doubt: Doubt, missing: Missing, n_checks_needed: int) -> str:
    """Return a sentence or two on why the state is not known, and what to do about it."""
    match doubt:
        case "no promise":
            return "It makes no promise. Give --max-error, or tune it."
        case "another cost":
            return (
                "Most cases were decided at another cost than the file's, which its promise does "
                "not cover. Decide at the file's cost, or give --max-error."
            )
        case "no spot checks":
            return "Most recent cases had no spot checks. Draw some with --spot-check."
        case "unanswered":
            return (
                "Too few recent spot checks are answered. Answer those that are open: "
                f"{missing.not_reached + missing.passed_over:,}."
            )
        case "too few":
            return f"It takes {n_checks_needed:,} answered spot checks to test it."
        case "passed over":
            return (
                "The spot checks that reviewers passed over could all be mistakes. Have someone "
                f"answer them: {missing.passed_over:,}."
            )
        case "second opinions":
            return (
                "The reviewers' mistakes cannot yet be told from the model's. Have a second "
                f"reviewer answer the disputed spot checks: {missing.second_opinions:,}."
            )
        case "outcomes":
            return (
                f"The accepted cases without an outcome could be mistakes: {missing.outcomes:,}. "
                "Store their outcomes, or answer spot checks."
            )
        case "suspect":
            return (
                "The error looks higher than promised, but that could still be chance. More "
                "answered spot checks will settle it."
            )


def breach_in_words(breach: Breach) -> str:
    """Return a sentence or two on which mistakes broke a promise, and since when."""
    kinds = "; ".join(
        f"{each.cases:,} accepted as {quoted(each.guess)} were {quoted(each.answer)}"
        for each in breach.confusions
    )
    return f"Known mistakes since {breach.since}: {breach.mistakes:,}. Of those, {kinds}."
