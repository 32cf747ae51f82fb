"""Which reviewers were last found to be no better than chance. Their answers close no case."""

import json
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from demur.log.schema import judgement


class Judgement(NamedTuple):
    """`last_answer` is the serial of the latest answer that it allowed for, or 0 if it is due."""

    discarded: frozenset[str] = frozenset()
    last_answer: int = 0


def stored_judgement(connection: Connection) -> Judgement:
    row = connection.execute(select(judgement)).first()
    return Judgement(frozenset(json.loads(row.discarded)), row.last_answer) if row else Judgement()


def store_judgement(connection: Connection, new: Judgement) -> None:
    connection.execute(delete(judgement))
    discarded = json.dumps(sorted(new.discarded))
    connection.execute(insert(judgement).values(discarded=discarded, last_answer=new.last_answer))


def make_judgement_due(connection: Connection) -> None:
    connection.execute(update(judgement).values(last_answer=0))
