"""The options of training, each declared once, for `fit`, the command, `like` and the card.

The command reads this before it runs, so it must import no extra.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import JsonValue

from demur.card.links import LINKS
from demur.common.files import FilePath
from demur.tables.dialect import CsvFormat

if TYPE_CHECKING:
    from demur.card.schema import Card
    from demur.runtime.model import AnyModel

ROLES = ("numeric", "categorical", "text", "date", "ignore")


@dataclass(frozen=True)
class About:
    """What an option is for.

    Attributes:
        metavar: what the command's help calls its value.
        card: whether the card has it among the training's options, and whether `like` then repeats
            it. Roles and prices have their own keys in the card, from which `like` takes them.
    """

    metavar: str | None
    help: str
    card: Literal["absent", "noted", "repeated"] = "absent"


@dataclass(frozen=True)
class Options:
    target: Annotated[str | None, About("COL", "The column that holds the class.")] = None
    _: KW_ONLY
    output: Annotated[FilePath | None, About("FILE", "The model file to write.")] = None
    cost: Annotated[
        float | None,
        About("C", "The price of a rejection over the price of a mistake. The default is 0.1."),
    ] = None
    max_reject: Annotated[
        float | None, About("R", "Pick the cost that rejects at most this share.", "repeated")
    ] = None
    review_price: Annotated[
        float | None,
        About("P", "The price of one review, in money. Needs a mistake price or a stake."),
    ] = None
    mistake_price: Annotated[float | None, About("Q", "The price of one mistake, in money.")] = None
    stake_column: Annotated[
        str | None, About("COL", "The column with each row's own price of a mistake.")
    ] = None
    reviewer_error: Annotated[float | None, About("E", "How often a review is wrong.")] = None
    loss: Annotated[str, About("NAME", f"{', '.join(LINKS)}. The default is ce.", "repeated")] = (
        "ce"
    )
    preset: Annotated[
        str, About("NAME", "fast, standard (the default), best or paper.", "repeated")
    ] = "standard"
    beta: Annotated[
        float | str | None, About("B", "For APC and MPC: a number, acc, rej or mean.", "repeated")
    ] = None
    seed: Annotated[
        int, About("N", "On one CPU, a seed always gives the same model.", "repeated")
    ] = 0
    numeric: Annotated[Sequence[str], About("COL", "Read as numbers.", "noted")] = ()
    categorical: Annotated[Sequence[str], About("COL", "Read as categories.", "noted")] = ()
    text: Annotated[Sequence[str], About("COL", "Read as free text.", "noted")] = ()
    date: Annotated[Sequence[str], About("COL", "Read as dates.", "noted")] = ()
    ignore: Annotated[Sequence[str], About("COL", "Leave out.", "noted")] = ()
    text_model: Annotated[
        str | None,
        About(
            "NAME",
            "A pretrained encoder for text: its name on Hugging Face, or a folder.",
            "repeated",
        ),
    ] = None
    day_first: Annotated[
        bool | None, About(None, "For 01/02/2024, if no other date settles it.", "repeated")
    ] = None
    group: Annotated[
        str | None, About("COL", "Keep rows that share this value in one fold.", "repeated")
    ] = None
    time: Annotated[
        str | None, About("COL", "Validate on later rows than are trained on.", "repeated")
    ] = None
    shuffle: Annotated[
        bool, About(None, "Validate on random rows, even where their dates matter.", "repeated")
    ] = False
    weight: Annotated[
        str | None, About("COL", "How many rows each stands for; 1 where absent.", "noted")
    ] = None
    like: Annotated[
        "AnyModel | None", About("OLD.onnx", "Keep this model's target, roles, prices and options.")
    ] = None
    holdout: Annotated[
        tuple[float, FilePath] | None,
        About("FRACTION FILE", "Set rows aside for evaluate and tune.", "noted"),
    ] = None
    reject_label: Annotated[str | None, About("WORD", "The word for a rejection.")] = None
    numeric_only: Annotated[
        bool, About(None, "One float32 input, for runtimes without strings.", "noted")
    ] = False
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        About(None, "Where to train. auto uses a GPU only to fine-tune a text model."),
    ] = "auto"
    csv: Annotated[CsvFormat | None, About(None, "Settles what a file leaves ambiguous.")] = None
    progress: Annotated[
        Callable[[float], None] | None,
        About(None, "Called now and then with the share of the fitting that is done."),
    ] = None

    @property
    def earlier(self) -> "Card | None":
        """The card of `like`, which `fit` has opened."""
        return getattr(self.like, "card", None)

    def for_card(self) -> dict[str, JsonValue]:
        """Those that shape the model and have a value. The only path is a text model's folder."""
        found = {name: getattr(self, name) for name in ABOUT if ABOUT[name].card != "absent"}
        found |= {"seed": int(self.seed), "holdout": self.holdout and float(self.holdout[0])}
        found |= {"numeric_only": self.numeric_only or None, "shuffle": self.shuffle or None}
        return {name: value for name, value in found.items() if value not in (None, (), [])}


_DECLARED = {name: hint for name, hint in Options.__annotations__.items() if name != "_"}
ABOUT: dict[str, About] = {name: hint.__metadata__[0] for name, hint in _DECLARED.items()}
TYPES = {name: hint.__origin__ for name, hint in _DECLARED.items()}
