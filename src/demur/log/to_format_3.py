"""The step from format 2, which did not record what reviewers were given or passed over.

Format 2 also accepted the rows of a format 1 server that was still running, and gave them all the
case key 0. This step finds their cases, and then works out the open cases anew.
"""

import json
from bisect import bisect_right
from itertools import accumulate

from sqlalchemy import Connection, text

from demur.common.errors import notices
from demur.log.ids import draws
from demur.log.to_format_2 import find_cases, run_sql

_NEW_SCHEMA = (
    "ALTER TABLE demur_decisions ADD hidden TEXT",
    "ALTER TABLE demur_answers ADD was_asked BOOLEAN NOT NULL DEFAULT FALSE",
    "ALTER TABLE demur_holds ADD is_in_queue BOOLEAN NOT NULL DEFAULT FALSE",
    "ALTER TABLE demur_open_cases ADD case_key BIGINT NOT NULL DEFAULT 0",
    "ALTER TABLE demur_open_cases ADD is_fresh BOOLEAN NOT NULL DEFAULT TRUE",
    "ALTER TABLE demur_open_cases ADD decoy_rank {double}",
    "CREATE INDEX demur_decoys ON demur_open_cases (decoy_rank) WHERE decoy_rank IS NOT NULL",
    "DROP INDEX demur_open_cases_in_order",
    """CREATE TABLE demur_passes (
        case_key BIGINT NOT NULL, reviewer TEXT NOT NULL, time {double} NOT NULL,
        PRIMARY KEY (case_key, reviewer)
    )""",
    """CREATE TABLE demur_handouts (
        serial {serial} NOT NULL PRIMARY KEY, handout BIGINT NOT NULL, time {double} NOT NULL,
        reviewer TEXT NOT NULL, case_key BIGINT NOT NULL, is_pending BOOLEAN NOT NULL
    )""",
    "CREATE INDEX demur_handouts_by_case ON demur_handouts (case_key)",
    "CREATE TABLE demur_judgement (discarded TEXT NOT NULL, last_answer BIGINT NOT NULL)",
)
# A skip on the page was a hold that ended an hour later.
_SKIPS_AS_PASSES = """
    INSERT INTO demur_passes
    SELECT d.case_key, h.reviewer, min(h.until) - 3600
    FROM demur_holds h JOIN demur_decisions d ON d.serial = h.decision
    WHERE h.skipped GROUP BY d.case_key, h.reviewer"""
# Format 2 also listed those who had only looked at the queue.
_KEEP_ONLY_REVIEWERS_WHO_ANSWERED = (
    "DELETE FROM demur_reviewers WHERE name NOT IN (SELECT DISTINCT reviewer FROM demur_answers)"
)
_NEEDS_AN_ANSWER = """
    SELECT min(serial) FROM demur_decisions d
    WHERE (rejected OR spot_check) AND forgotten IS NULL AND NOT EXISTS (
        SELECT 1 FROM demur_answers a
        WHERE a.case_key = d.case_key AND a.answer IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM demur_answers later
            WHERE later.case_key = a.case_key AND later.serial > a.serial
                AND later.reviewer = a.reviewer AND later.is_truth = a.is_truth
        )
    )
    GROUP BY case_key"""
_REBUILD_OPEN_CASES = (
    "DELETE FROM demur_open_cases WHERE NOT is_second",
    f"""INSERT INTO demur_open_cases
        (decision, time, model, spot_check, rank, is_second, case_key, is_fresh)
    SELECT serial, time, model, spot_check, -saving, FALSE, case_key, TRUE
    FROM demur_decisions WHERE serial IN ({_NEEDS_AN_ANSWER})""",
    # Format 2 put a second opinion first by taking 1e9 off its rank.
    """UPDATE demur_open_cases SET rank = rank + 1e9, is_fresh = FALSE, case_key = (
        SELECT case_key FROM demur_decisions WHERE serial = demur_open_cases.decision
    ) WHERE is_second""",
    "UPDATE demur_open_cases SET is_fresh = FALSE "
    "WHERE case_key IN (SELECT case_key FROM demur_passes)",
    "CREATE INDEX demur_open_cases_in_order "
    "ON demur_open_cases (is_fresh, spot_check, rank, decision)",
)


def to_format_3(connection: Connection) -> None:
    run_sql(connection, *_NEW_SCHEMA)
    _repair_rows_of_format_1(connection)
    run_sql(connection, "ALTER TABLE demur_decisions RENAME is_as_filed TO by_file_policy")
    run_sql(connection, _SKIPS_AS_PASSES, _KEEP_ONLY_REVIEWERS_WHO_ANSWERED, *_REBUILD_OPEN_CASES)
    _shuffle_spot_checks(connection)
    _rank_decoys(connection)


def _repair_rows_of_format_1(connection: Connection) -> None:
    """Give the decisions and answers that have case key 0 their own keys."""
    query = text("SELECT serial, time FROM demur_decisions WHERE case_key = 0 ORDER BY serial")
    strays = {serial: time for serial, time in connection.execute(query)}  # noqa: C416
    doubtful = _answers_to_unknown_cases(connection, strays)
    if strays:
        run_sql(
            connection,
            """DELETE FROM demur_open_cases
            WHERE decision IN (SELECT serial FROM demur_decisions WHERE case_key = 0)""",
        )
        find_cases(connection)
    query = text("SELECT serial FROM demur_answers WHERE case_key = 0")
    if known := [{"serial": n} for n in connection.scalars(query) if n not in doubtful]:
        give_key = """UPDATE demur_answers SET case_key = (
            SELECT case_key FROM demur_decisions WHERE serial = demur_answers.decision
        ) WHERE serial = :serial"""
        connection.execute(text(give_key), known)
    if strays:
        notices.warning(
            "An older server had written %s decisions into the log after a migration. Their cases "
            "were worked out again.",
            f"{len(strays):,}",
        )
    if doubtful:
        notices.warning(
            "Answers that could belong to any of those cases: %s. They no longer count, so store "
            "them again if you still have them.",
            f"{len(doubtful):,}",
        )


def _answers_to_unknown_cases(connection: Connection, strays: dict[int, float]) -> set[int]:
    """Return the serials of the answers whose case cannot be told.

    Format 2 stored an answer to any decision with key 0 under the latest such decision. A format 1
    server stored its answers under the right one, and never named a reviewer or an outcome.

    Args:
        strays: the time of each decision with key 0, by its serial, in order.
    """
    serials, times = list(strays), list(accumulate(strays.values(), max))
    query = text(
        "SELECT serial, decision, time, reviewer, is_truth FROM demur_answers WHERE case_key = 0"
    )
    doubtful = set()
    for answer in connection.execute(query):
        if answer.decision not in strays or answer.decision == serials[0]:
            continue
        latest = serials[max(bisect_right(times, answer.time) - 1, 0)]
        if answer.reviewer or answer.is_truth or answer.decision >= latest:
            doubtful.add(answer.serial)
    return doubtful


def _shuffle_spot_checks(connection: Connection) -> None:
    """Rank the open spot checks newest first, and at random within an hour."""
    query = (
        "SELECT decision, case_key, time FROM demur_open_cases WHERE spot_check AND NOT is_second"
    )
    checks = connection.execute(text(query)).all()
    chances = draws([check.case_key for check in checks], "order").tolist()
    ranks = [
        {"decision": check.decision, "rank": 3600 * chance - check.time}
        for check, chance in zip(checks, chances, strict=True)
    ]
    if ranks:
        update = "UPDATE demur_open_cases SET rank = :rank WHERE decision = :decision"
        connection.execute(text(update), ranks)


def _rank_decoys(connection: Connection) -> None:
    """Give each open rejection of a model with stakes a random fraction of its stake."""
    cards = connection.execute(text("SELECT model, card FROM demur_models")).all()
    update = text(
        """UPDATE demur_open_cases SET decoy_rank = case_key % 1000003 / 1000003.0 * (
            SELECT stake FROM demur_decisions WHERE serial = demur_open_cases.decision
        ) WHERE model = :model AND is_fresh AND NOT spot_check"""
    )
    for model, card in cards:
        if json.loads(card).get("stake_column"):
            connection.execute(update, {"model": model})
