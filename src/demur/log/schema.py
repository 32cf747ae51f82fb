"""The log's tables. They are stored data: a change needs a step in `migrations.py`.

Times are seconds since 1970, UTC. `serial` numbers count up in the order of commits.
"""

from sqlalchemy import (
    DDL,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
)

SECONDS_A_DAY = 86_400

metadata = MetaData()

_Serial = BigInteger().with_variant(Integer(), "sqlite")  # so that SQLite uses it as the row ID


def _serial_key(name: str) -> Column[int]:
    return Column(name, _Serial, primary_key=True, autoincrement=False)


version = Table("demur_version", metadata, Column("version", Integer, nullable=False))

# The record. Rows are only ever added, and `forget` alone changes them.

models = Table(
    "demur_models",
    metadata,
    Column("model", Text, primary_key=True),
    Column("card", Text, nullable=False),
)

decisions = Table(
    "demur_decisions",
    metadata,
    _serial_key("serial"),
    Column("time", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("lookup_key", BigInteger, nullable=False),  # from the ID, as `ids.py` has it
    Column("decision_id", Text, nullable=False),
    Column("case_id", Text),  # the user's own ID
    Column("cost", Double),  # none where the row's cost was unreadable
    Column("best_guess", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("rejected", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("chance", Double, nullable=False),  # of being sent to review: 1 if rejected
    Column("spot_check", Boolean, nullable=False),
    Column("saving", Double, nullable=False),  # expected from a review, in money or in mistakes
    Column("inputs", Text),  # a JSON array: the card's numbers, then its categories
    Column("kept", Text),  # a JSON object: the ID, group, time and stake columns
    Column("notes", Text),  # a JSON object: the detail, shortlist and reasons that were given
    Column("forgotten", Double),  # when the three columns above were erased
    Index("demur_decisions_by_id", "lookup_key"),
)

# As SQL, because Index(postgresql_where=...) makes every command import that dialect. SQLite uses
# a partial index only where a query spells the condition in the same way.
for _dialect, _is_drawn in (("sqlite", "spot_check = 1"), ("postgresql", "spot_check")):
    for _index in (
        "demur_decisions_by_case ON demur_decisions (case_id) WHERE case_id IS NOT NULL",
        f"demur_spot_checks ON demur_decisions (model, serial) WHERE {_is_drawn}",
    ):
        event.listen(decisions, "after_create", DDL(f"CREATE INDEX {_index}").execute_if(_dialect))

answers = Table(
    "demur_answers",
    metadata,
    _serial_key("serial"),
    Column("decision", BigInteger, nullable=False),
    Column("time", Double, nullable=False),
    Column("answer", Text),  # none withdraws the one before; the latest stands
    Column("by", Text, nullable=False),
    Index("demur_answers_by_decision", "decision", "serial"),
)

requests = Table(
    "demur_requests",
    metadata,
    Column("key", Text, primary_key=True),  # the hash of an Idempotency-Key
    Column("fingerprint", Text, nullable=False),
    Column("first_decision", BigInteger, nullable=False),
    Column("last_decision", BigInteger, nullable=False),
    Column("response", LargeBinary),  # erased with any of its decisions
    Index("demur_requests_by_decision", "last_decision"),
)

# Working state, kept in step with the record so that no command has to read all of it.

tallies = Table(
    "demur_tallies",
    metadata,
    Column("model", Text, primary_key=True),
    Column("day", Integer, primary_key=True),  # days since 1970
    Column("decisions", BigInteger, nullable=False),
    Column("rejected", BigInteger, nullable=False),
    Column("first_decision", BigInteger, nullable=False),
    Column("last_decision", BigInteger, nullable=False),
)

open_cases = Table(
    "demur_open_cases",
    metadata,
    _serial_key("decision"),
    Column("time", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("spot_check", Boolean, nullable=False),
    Column("rank", Double, nullable=False),  # the lowest is reviewed first
    Index("demur_open_cases_in_order", "spot_check", "rank", "decision"),
)

holds = Table(
    "demur_holds",
    metadata,
    Column("decision", BigInteger, primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("skipped", Boolean, nullable=False),  # or else claimed
    Column("until", Double, nullable=False),
)
