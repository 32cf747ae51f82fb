"""Quotations and signatures, which are left out where training's texts had none."""

import numpy as np
import pytest

from demur.export.graph.kinds.mail import MailParts, Vocabulary
from demur.train._kinds.mail import learn_mail_parts, own_texts

NEW = "please cancel my order"
PARTS = MailParts(True, True, Vocabulary([*NEW.split(), "Also", "the", "box"], 3, 0.4))


def read(text, parts=PARTS):
    return own_texts(np.array([text], object), parts)[0]


@pytest.mark.parametrize(
    "mail",
    [
        "NEW\n> old\n>> older",
        "NEW\n\nOn Monday, the customer wrote:\n> old",
        "NEW\n\nOn Monday, the customer wrote:\n\nold without marks",
        "NEW\nOn Tue, 3 May 2024 at 10:02, Shop Support <\nhelp@example.com> wrote:\n\n> old",
        "On 3 May 2024, Ann wrote:\n> old\n\nNEW",
        "Ann Lee wrote:\n  > old\nNEW\n> more",
        "NEW\n\nAm 03.05.2024 um 10:02 schrieb Ann <ann@example.com>:\nold",
        "NEW\n\nLe 3 mai 2024, Ann a écrit\u00a0:\n> old",
        "NEW\nAm 3. Mai 2024 um 10:02 Uhr schrieb Ann <\nann@example.com>:\n\n> old",
        "NEW\nThe customer said:\n&gt; old",
        "NEW\n\nAnn Lee wrote:\nold without marks",
        "NEW\n##- Please type your reply above this line -##\nold",
        "NEW\n<blockquote>\nold\n</blockquote>",
        "NEW\n-----Original Message-----\nFrom: Ann\nold",
        "NEW\n---------- Forwarded message ---------\nold",
        "NEW\n\n________________\nFrom: Ann\nSent: Monday\nTo: Shop\n\nold",
        "NEW\n\nFrom: ann@example.com\nDate: Monday\n\nold",
        "NEW\n-- \nthe box",
        "NEW\n\nKind regards,\nAnn\nthe box\n\n> old",
        "NEW\nBest regards, Ann Lee\nthe box",
        "NEW\n\nThanks,\nAnn Lee | Purchasing\nthe box",
        "NEW\n\nMit freundlichen Grüßen\nthe box",
        "NEW\nAnn Lee, Purchasing\nNorthwind Traders",
        "NEW\nOur office is closed on holidays. Visit our new showroom.",
        "NEW\nSent from my iPhone",
        "NEW\n\nThis e-mail and its attachments are\nconfidential. Delete it if\nit is not yours.",
        "NEW\n\nAnn Lee works on weekdays. Visit our new showroom.\nwww.example.com",
    ],
)
def test_only_the_new_lines_are_read(mail, capfd):
    ends = "\n", "\r\n", "\r", "<br>", "<br />"
    texts = [mail.replace("NEW", NEW).replace("\n", end) for end in ends]
    assert own_texts(np.array(texts, object), PARTS).tolist() == [NEW] * len(ends)
    assert not capfd.readouterr().err  # where RE2 complains of a pattern that is too large


@pytest.mark.parametrize(
    "text",
    [
        "Hi,\n\nplease cancel my order\n\nAlso the box",
        "please cancel my order\nThanks!\nAlso the box",
        "please cancel this order:\nthe blue lamp",
        "please cancel my order\n\nWhen will money arrive?",
        "please cancel my order, since\nyesterday nobody came",
        "please cancel my order\nUtterly useless!",
        "Hi,\n\nWhat tides would astronomers observe",
        "see the note\nThe doctor wrote:\nneeds surgery",
        "Hi,\nOn Monday I wrote to you about this:\nthe box",
        "Hi,\nOn 3 May I paid for the box\nand your agent wrote:\nit is sent",
        "Hi,\nThis message is to tell you that my confidential letter was opened",
        "the box came\nThanks.\nAlso, please cancel my order",
        "a ticket\nFrom: London\nTo: Paris",
        "Thanks\nAnn\nplease cancel my order",
        "one\ttwo\u00a0three\nfour",
        "> all of it\n> is quoted",
        "On Monday, Ann wrote:\n> all of it\n?",
    ],
)
def test_nothing_else_is_lost(text):
    assert read(text) == " ".join(text.split())


def test_a_quotation_is_left_out_of_an_e_mail_that_has_lost_its_line_ends():
    assert read(f"{NEW} -----Original Message----- From: Ann Sent: Monday old") == NEW
    assert read(f"{NEW} On Monday, Ann wrote: > old > older") == f"{NEW} On Monday, Ann wrote:"
    assert read("the doctor wrote: > 5 days of rest") == "the doctor wrote: > 5 days of rest"


def test_a_postscript_is_read():
    assert read(f"{NEW}\nRegards\nAnn\nP.S. the lamp too") == f"{NEW} P.S. the lamp too"


def test_a_heading_at_the_top_is_that_of_the_message_itself():
    assert read(f"From: ann@example.com\nTo: shop\n\n{NEW}\n> old") == f"To: shop {NEW}"


def test_each_text_of_a_batch_keeps_its_own_lines():
    texts = [f"new {n}" + "\n> old" * (n % 7) for n in range(100)]
    found = own_texts(np.array(texts, object), PARTS)
    assert found.tolist() == [f"new {n}" for n in range(100)]


def test_the_beginning_of_a_text_of_very_many_lines_is_read():
    assert read("first\n" + "word\n" * 5000).startswith("first" + " word" * 1000)


@pytest.mark.parametrize(
    ("ending", "share", "dropped"),
    [
        ("\n> old", 0.02, (True, True)),
        ("\n> old", 0.5, (False, True)),
        ("\n--\nAnn", 0.5, (True, False)),
        ("\n\nmore", 1, (True, True)),
    ],
)
def test_a_part_that_is_usual_in_training_is_read(ending, share, dropped):
    cells = [NEW + ending if at < 100 * share else NEW for at in range(100)]
    parts = learn_mail_parts(np.array(cells, object))
    assert (parts.drops_quotations, parts.drops_signatures) == dropped
