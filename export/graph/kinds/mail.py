"""The lines of a text that its author has just written, without quotations and signature.

The words and the encoder both read the result, in which the lines are joined by spaces. Training
runs these same nodes, so there is no second copy of the rules in Python.
"""

from dataclasses import dataclass
from functools import reduce

from demur.export.graph.kinds import mail_patterns as patterns
from demur.export.graph.loops import concatenate_steps
from demur.export.graph.stage import Stage
from demur.export.graph.strings import MAX_CUTS, join_pieces, joined, matches, replaced

LINE_ENDS = ("\r\n", "\r", "\n", "<br>", "<br/>", "<br />")
_OUTLOOK_HEADING = "-----Original Message-----"
# An export may have joined an e-mail's lines. These still show where its quotation began.
_LOST_LINE_ENDS = {
    " wrote: >": " wrote:\n>",
    f" {_OUTLOOK_HEADING} ": f"\n{_OUTLOOK_HEADING}\n",
}
_REPLACEMENTS = (
    {end: "\n" for end in LINE_ENDS if end != "\n"} | {"\t": " ", "\u00a0": " "} | _LOST_LINE_ENDS
)
BREAKS = f"(?:\n|{'|'.join(_REPLACEMENTS)})"
"""A text without any of these is read as it is."""

LINE_CHUNKS = 40  # by which a line is judged to be in known words or not
_MANY_UNKNOWN = 7
_TEXTS_A_STEP = 32  # each is padded to as many lines as the longest of them has


@dataclass(frozen=True)
class Vocabulary:
    """What an ordinary message looks like, to tell it from a signature that has no marks.

    Attributes:
        known: common words, in the usual ways to type them.
        least_known: an ordinary message has at least so many of them.
        most_unknown: and at most this share of other words.
    """

    known: list[str]
    least_known: int
    most_unknown: float


@dataclass(frozen=True)
class MailParts:
    """Which parts of a text are left out. With a `vocabulary`, so are unmarked signatures."""

    drops_quotations: bool = False
    drops_signatures: bool = False
    vocabulary: Vocabulary | None = None


def write_own_text(stage: Stage, cells: str, parts: MailParts) -> str:
    """From string [rows] to string [rows]. Texts of one line cost only one test."""
    rows = stage.places(matches(stage, cells, f"(?s).*{BREAKS}.*"))
    texts = stage.take(cells, rows)
    n_steps = stage.op("Add", stage.size(rows, 0), stage.integers(_TEXTS_A_STEP - 1))
    n_steps = stage.op("Div", n_steps, stage.integers(_TEXTS_A_STEP))

    def write_step(body: Stage, step: str, texts: str) -> str:
        start = body.op("Mul", step, body.integers([_TEXTS_A_STEP]))
        stop = body.op("Add", start, body.integers([_TEXTS_A_STEP]))
        return _own_text(body, body.op("Slice", texts, start, stop), parts)

    own = concatenate_steps(stage, n_steps, write_step, {texts: object}, object)
    return stage.op("ScatterElements", cells, rows, own)


def _own_text(stage: Stage, texts: str, parts: MailParts) -> str:
    """A text that has no words of its own, such as a forwarded one, is kept whole."""
    for old, new in _REPLACEMENTS.items():
        texts = replaced(stage, texts, old, new)
    split, _ = stage.split(texts, "\n", MAX_CUTS)
    lines = _Lines.of(stage, split)
    has_words = lines.matching(patterns.WORDS)
    is_quoted = _quoted(lines, has_words)
    is_written = lines.but(has_words, is_quoted)

    dropped = []
    if parts.drops_quotations:
        dropped.append(is_quoted)
    if parts.drops_signatures:
        dropped.append(lines.but(_signature(lines, is_written, parts.vocabulary), is_quoted))
    is_kept = stage.op("Not", lines.matching(patterns.BLANK))
    if dropped:
        is_dropped = reduce(lambda a, b: stage.op("Or", a, b), dropped)
        has_own_words = stage.upright(stage.any(lines.but(has_words, is_dropped)))
        is_kept = lines.but(is_kept, stage.op("And", is_dropped, has_own_words))

    nothing = stage.constant("", object)
    space = stage.op("Where", lines.after(is_kept), stage.constant(" ", object), nothing)
    return join_pieces(stage, stage.op("Where", is_kept, joined(stage, space, split), nothing))


@dataclass(frozen=True)
class _Lines:
    """Names of tensors of the shape [texts, lines]. A window is a line with the three after it."""

    stage: Stage
    lines: str
    windows: str

    @classmethod
    def of(cls, stage: Stage, lines: str) -> "_Lines":
        padding = stage.op("Concat", stage.op("Shape", lines, end=1), stage.integers([2]), axis=0)
        padding = stage.op("Expand", stage.constant("\n", object), padding)
        windows = joined(stage, lines, stage.constant("\n", object))
        for n_lines in (1, 2):
            padded = stage.op("Concat", windows, stage.columns(padding, 0, n_lines), axis=1)
            windows = joined(stage, windows, stage.columns(padded, n_lines, MAX_CUTS + 3))
        return cls(stage, lines, windows)

    def matching(self, pattern: str) -> str:
        return matches(self.stage, self.windows, pattern)

    def after(self, flags: str) -> str:
        """Whether some earlier line of the text is flagged."""
        stage = self.stage
        n_before = stage.op("CumSum", stage.cast(flags), stage.integers(1), exclusive=1)
        return stage.op("Greater", n_before, stage.constant(0))

    def starting_at(self, flags: str) -> str:
        """Whether this line or an earlier one is flagged."""
        return self.stage.op("Or", flags, self.after(flags))

    def but(self, flags: str, exceptions: str) -> str:
        return self.stage.op("And", flags, self.stage.op("Not", exceptions))


def _quoted(lines: _Lines, has_words: str) -> str:
    """Marked lines, and all from the heading of an earlier message on.

    A heading above the first written words is that of the message itself.
    """
    stage, is_marked = lines.stage, lines.matching(patterns.QUOTED)
    is_heading = lines.but(lines.matching(patterns.HISTORY), is_marked)
    is_quoted = stage.op("Or", is_marked, is_heading)
    opens_history = stage.op("And", is_heading, lines.after(lines.but(has_words, is_quoted)))
    return stage.op("Or", is_quoted, lines.starting_at(opens_history))


def _signature(lines: _Lines, is_written: str, vocabulary: Vocabulary | None) -> str:
    """All from a signature's first line on, if that follows written words, but no postscript."""
    stage = lines.stage
    opens = stage.op("And", lines.matching(patterns.SIGNATURE), lines.after(is_written))
    is_signature = lines.starting_at(opens)
    if vocabulary is not None:
        is_signature = stage.op("Or", is_signature, _unmarked(lines, is_written, vocabulary))
    return lines.but(is_signature, lines.matching(patterns.POSTSCRIPT))


def _unmarked(lines: _Lines, is_written: str, vocabulary: Vocabulary) -> str:
    """Lines in mostly unknown words, below a line that is an ordinary message by itself.

    A few such words may just go on with the message, so they must follow a blank line or a name.
    """
    stage = lines.stage
    chunks, _ = stage.split(lines.lines, " ", LINE_CHUNKS)
    found = stage.look_up(chunks, dict.fromkeys(vocabulary.known, 1) | {"": 0})
    n_known, n_unknown = (
        stage.reduce("ReduceSum", stage.cast(stage.op("Equal", found, stage.integers(code))), 2)
        for code in (1, -1)
    )
    allowed = stage.op(
        "Mul", stage.op("Add", n_known, n_unknown), stage.constant(vocabulary.most_unknown)
    )
    is_odd = stage.op("Greater", n_unknown, allowed)
    is_long_enough = stage.op("GreaterOrEqual", n_known, stage.constant(vocabulary.least_known))
    is_message = lines.but(stage.op("And", is_written, is_long_enough), is_odd)
    has_many = stage.op("GreaterOrEqual", n_unknown, stage.constant(_MANY_UNKNOWN))
    is_break = stage.op("Or", lines.matching(patterns.BLANK_OR_NAME), has_many)
    is_apart = lines.starting_at(stage.op("And", is_break, lines.after(is_message)))
    return lines.but(stage.op("And", is_odd, is_apart), lines.matching(patterns.SENTENCE_PART))
