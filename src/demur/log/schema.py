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

# The record. Rows are only ever added. `forget` erases inputs, and a higher share of spot checks
# raises a decision's `chance` and may draw it.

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
    Column("case_key", BigInteger, nullable=False),  # shared by the decisions of one case
    Column("is_repeat", Boolean, nullable=False),  # the model has decided this case alike before
    Column("is_as_filed", Boolean, nullable=False),  # by the file's own policy, and so its promise
    Column("stake", Double),  # the price of a mistake, if there are prices
    Column("run", BigInteger, nullable=False),  # the first serial of its file's run, or commit
    Index("demur_decisions_by_id", "lookup_key"),
    Index("demur_decisions_by_key", "case_key", "is_repeat"),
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
    Column("answer", Text),  # none withdraws the one before; each reviewer's latest stands
    Column("by", Text, nullable=False),
    Column("case_key", BigInteger, nullable=False),
    Column("reviewer", Text, nullable=False),  # `by` in small letters, or empty if it is no name
    Column("is_truth", Boolean, nullable=False),  # a real outcome, and not an opinion
    Index("demur_answers_by_case", "case_key"),
)

events = Table(
    "demur_events",
    metadata,
    _serial_key("serial"),
    Column("time", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("kind", Text, nullable=False),  # as in `events.py`
    Column("last_decision", BigInteger, nullable=False),  # in the log at that time
    Column("note", Text, nullable=False),
    Column("facts", Text, nullable=False),  # a JSON object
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
    Column("decisions", BigInteger, nullable=False),  # of cases that were new to the model
    Column("rejected", BigInteger, nullable=False),
    Column("first_decision", BigInteger, nullable=False),
    Column("last_decision", BigInteger, nullable=False),
    Column("outside", BigInteger, nullable=False),  # not decided as filed
    Column("review_bill", Double, nullable=False),
)

reviewers = Table(
    "demur_reviewers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen", Double, nullable=False),
)

open_cases = Table(
    "demur_open_cases",
    metadata,
    _serial_key("decision"),
    Column("time", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("spot_check", Boolean, nullable=False),
    Column("rank", Double, nullable=False),  # the lowest is reviewed first
    Column("is_second", Boolean, nullable=False),  # it has one answer, and waits for another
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
