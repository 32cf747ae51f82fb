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

# The record. Rows are never deleted. `forget` erases a decision's inputs, and scoring again with a
# higher share of spot checks raises its `chance` and may draw it.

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
    Column("lookup_key", BigInteger, nullable=False),  # see `ids.lookup_key`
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
    Column("forgotten", Double),  # when `inputs`, `kept`, `notes` and `hidden` were erased
    Column("case_key", BigInteger, nullable=False),  # shared by the decisions of one case
    Column("is_repeat", Boolean, nullable=False),  # the model gave this case that result before
    Column("by_file_policy", Boolean, nullable=False),  # decided by the model file's own policy
    Column("stake", Double),  # the price of a mistake, if there are prices
    Column("run", BigInteger, nullable=False),  # the first serial of its scoring run or commit
    Column("hidden", Text),  # a JSON object: further columns, which reviewers are not shown
    Index("demur_decisions_by_id", "lookup_key"),
    Index("demur_decisions_by_key", "case_key", "is_repeat"),
)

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
    Column("was_asked", Boolean, nullable=False),  # the case had been handed out for review
    Index("demur_answers_by_case", "case_key"),
)

# Cases that a reviewer reached and did not answer. A row stays when the case is answered later.
passes = Table(
    "demur_passes",
    metadata,
    Column("case_key", BigInteger, primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("time", Double, nullable=False),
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
    Column("outside", BigInteger, nullable=False),  # decided by another policy than the file's
    Column("review_bill", Double, nullable=False),
)

reviewers = Table(
    "demur_reviewers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen", Double, nullable=False),  # when they last answered
)

# At most one row: see `judgement.py`.
judgement = Table(
    "demur_judgement",
    metadata,
    Column("discarded", Text, nullable=False),  # a JSON array of reviewers
    Column("last_answer", BigInteger, nullable=False),
)

open_cases = Table(
    "demur_open_cases",
    metadata,
    _serial_key("decision"),
    Column("time", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("spot_check", Boolean, nullable=False),
    Column("rank", Double, nullable=False),  # the lowest is reviewed first
    Column("is_second", Boolean, nullable=False),  # it has a verdict, and awaits another opinion
    Column("case_key", BigInteger, nullable=False),
    Column("is_fresh", Boolean, nullable=False),  # nobody has answered it or passed it over
    Column("decoy_rank", Double),  # of a fresh rejection with a stake: see `writing.decoy_ranks`
    Index("demur_open_cases_in_order", "is_fresh", "spot_check", "rank", "decision"),
)

# The cases that reviewers were given lately, in the order in which they saw them.
handouts = Table(
    "demur_handouts",
    metadata,
    _serial_key("serial"),
    Column("handout", BigInteger, nullable=False),  # the first serial of the same hand-out
    Column("time", Double, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("case_key", BigInteger, nullable=False),
    Column("is_pending", Boolean, nullable=False),  # neither answered nor passed over since
    Index("demur_handouts_by_case", "case_key"),
)

holds = Table(
    "demur_holds",
    metadata,
    Column("decision", BigInteger, primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("skipped", Boolean, nullable=False),  # kept from this reviewer, and not from the others
    Column("until", Double, nullable=False),
    Column("is_in_queue", Boolean, nullable=False),  # held by a named queue, and not by the page
)

# As SQL, because Index(postgresql_where=...) makes every command import that dialect. SQLite uses
# a partial index only where a query spells the condition in the same way.
for _dialect, _is_drawn in (("sqlite", "spot_check = 1"), ("postgresql", "spot_check")):
    for _index in (
        "demur_decisions_by_case ON demur_decisions (case_id) WHERE case_id IS NOT NULL",
        f"demur_spot_checks ON demur_decisions (model, serial) WHERE {_is_drawn}",
        "demur_decoys ON demur_open_cases (decoy_rank) WHERE decoy_rank IS NOT NULL",
    ):
        event.listen(metadata, "after_create", DDL(f"CREATE INDEX {_index}").execute_if(_dialect))
