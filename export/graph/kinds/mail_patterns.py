"""How the parts of an e-mail begin, as patterns for RE2.

Each is matched against a window of text: one line and the few after it. The first line is the one
that the pattern is about.
"""

_SPACE = r"[^\S\n]*"
_LINE_END = rf"{_SPACE}\n"
_BLANK_LINE = rf"(?:{_LINE_END})?"
_COLON = rf"{_SPACE}[:\x{{ff1a}}]"
# Unicode's own classes, such as \pL, are so large that RE2 would run out of memory.
_LETTER = r"[A-Za-z\x{c0}-\x{1fff}\x{3040}-\x{d7ff}\x{ff10}-\x{ffdc}\x{20000}-\x{3ffff}]"
_CAPITAL = r"[A-Z\x{c0}-\x{de}\x{391}-\x{3a9}\x{400}-\x{42f}]"
_SMALL_LETTER = r"[a-z\x{df}-\x{17f}\x{3ac}-\x{3ce}\x{430}-\x{45f}]"
_MARK = "(?:>|&gt;)"
_ADDRESS = r"\S+@\S+"


def _line(*patterns: str) -> str:
    """A window whose first line starts with one of the patterns, after any indent."""
    return rf"{_SPACE}(?:{'|'.join(patterns)})(?s:.*)"


def _phrases(text: str) -> str:
    """One of the comma-separated phrases, in any case."""
    return f"(?i:{text.replace(', ', '|')})"


_ON = _phrases("On, Am, Le, El, Il, Op, Em, Den, Dne, W dniu, 在")
_WROTE_BEFORE_NAME = _phrases("schrieb, schreef, skrev, napsal, napisał")
_WROTE = _phrases(
    r"wrote, writes, schrieb, a écrit, escribió, ha scritto, escreveu, pisze, написал\S*, пишет, "
    "yazdı, 写道, 寫道"  # noqa: RUF001
)
_SENDER = _phrases("From, Von, De, Da, Van, Från, Fra, Od, От, 发件人, 差出人")
_SENT = _phrases("Sent, Gesendet, Envoyé, Enviado, Enviado el, Inviato, Verzonden, 发送时间")
_HEADER = _phrases("Date, Datum, Fecha, Data, To, An, À, Para, Aan, Cc, Subject, Betreff, Objet")
_EARLIER_MESSAGE = _phrases(
    "Original Message, Forwarded Message, Reply Message, Ursprüngliche Nachricht, "
    "Original-Nachricht, Weitergeleitete Nachricht, Message d.origine, Message transféré, "
    "Mensaje original, Mensaje reenviado, Messaggio originale, Oorspronkelijk bericht, "
    "Mensagem original, 原始邮件"
)
_FAREWELL = _phrases(
    r"(?:with )?(?:\S+ )?regards, (?:best|warm) wishes, (?:yours )?sincerely, all the best, "
    r"yours (?:truly|faithfully), (?:mit )?\S+ Grü(?:ß|ss)en?, (?:bien )?cordialement, "
    r"(?:un )?saludos?(?: cordiales)?, atentamente, atenciosamente, (?:cordiali|distinti) saluti, "
    r"met vriendelijke groet(?:en)?, med vänlig hälsning, (?:thanks|thank you) (?:and|&) regards"
)
_THANKS = _phrases(
    "(?:many )?thanks, thank you, thanks (?:again|in advance), cheers, best, yours, br, danke, "
    "vielen dank, merci, gracias, grazie, obrigad[oa]"
)
_NAME_PART = rf"{_CAPITAL}[^\s\d,|:?!]*"
_NAME = rf"{_NAME_PART}(?: {_NAME_PART}){{0,3}}"
_FULL_NAME = rf"{_NAME_PART} {_NAME}(?:{_LINE_END}| ?[,|] )"  # a title may follow
_FOOTER = _phrases(
    r"sent from (?:my )?\w* ?(?:i?phone|ipad|android|mobile|galaxy|blackberry|outlook|mail), "
    r"get outlook for, von meinem .* gesendet, envoyé de mon i, enviado desde mi i, "
    r"please consider the environment, confidentiality (?:notice|note), disclaimer:, "
    r"(?:this|the (?:information|contents?) .*this) (?:e-?mail|message|communication)\b[^.]*"
    r"(?:is|are|be|contains?)\s+(?:\w+\s+){0,2}(?:confidential|privileged|intended (?:only|solely))"
)

# Mail programs wrap this line at the address, so it may go on in a second one.
_DATED_ATTRIBUTION = (
    rf"{_ON} (?:.*(?:\n(?:.*> ?)?)?{_WROTE}|.* {_WROTE_BEFORE_NAME} .*(?:\n{_ADDRESS}>)?)"
    rf"{_COLON}{_LINE_END}"
)
_SHORT_ATTRIBUTION = rf"(?:\S+ ){{0,4}}(?:{_WROTE}|said){_COLON}{_LINE_END}"
_ADDRESSED_ATTRIBUTION = rf".*{_ADDRESS}(?:>|.*{_WROTE}){_COLON}{_LINE_END}"
_ATTRIBUTION = f"(?:{_DATED_ATTRIBUTION}|{_SHORT_ATTRIBUTION}|{_ADDRESSED_ATTRIBUTION})"

QUOTED = _line(_MARK, f"{_ATTRIBUTION}{_BLANK_LINE}{_SPACE}{_MARK}")
"""A line that is marked as quoted, or one such as "Ann wrote:" above it."""

HISTORY = _line(
    _DATED_ATTRIBUTION,
    rf"{_NAME_PART} {_NAME} {_WROTE}{_COLON}{_LINE_END}",
    r"(?i:\W*(?:please )?(?:type your |write your )?reply above this line|<blockquote)",
    rf"[-_*=]*{_SPACE}{_EARLIER_MESSAGE}{_SPACE}[-_*=:]*{_LINE_END}",
    rf"(?i:Begin forwarded message){_COLON}",
    rf"\*?{_SENDER}{_COLON}.*\n{_SPACE}\*?{_SENT}{_COLON}",
    rf"\*?{_SENDER}{_COLON}.*{_ADDRESS}.*\n{_SPACE}\*?{_HEADER}{_COLON}",
)
"""The line below which an earlier message follows without marks."""

SIGNATURE = _line(
    rf"(?:--|__|\x{{2014}}){_LINE_END}",
    rf"{_FAREWELL}(?:[,.!]?|,? {_NAME}){_LINE_END}",
    rf"{_THANKS}[,.!]?{_LINE_END}{_BLANK_LINE}{_SPACE}(?:{_NAME}{_LINE_END}|{_FULL_NAME})",
    _FOOTER,
)
"""The first line of a signature. Thanks alone may be followed by more, so they need a name."""

POSTSCRIPT = _line(r"(?i:p\.? ?s)\b")

BLANK = _line(r"[-_=*]*\s*\n")
"""An empty line, or a ruled one."""

BLANK_OR_NAME = f"{BLANK}|{_line(_FULL_NAME)}"

WORDS = _line(rf".*(?:{_LETTER}|\d)")

SENTENCE_PART = _line(rf"{_SMALL_LETTER}+[,.!]?\s", r".*[?\x{ff1f}]")
"""A line that goes on with a sentence or asks a question, as no signature does."""
