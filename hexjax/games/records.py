"""What passes between the emulator's process and ours."""

import dataclasses
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from hexjax.games.commands import MAX_COMMAND_LENGTH
from hexjax.games.objects import ObjectTable
from hexjax.games.plans import Result
from hexjax.games.zscii import Charset

Ending = Literal["victory", "death", "defeat", "ended"]
"""A defeat is a loss that is no death. "ended" is all that is said where we do not know."""
LOSSES: tuple[Ending, ...] = ("death", "defeat")
Deeds = tuple[tuple[int, int], ...]
"""The (cause, points) of each reward of an episode, the first time that it was paid. A thing that
pays whenever it is handled is there too, as (minus its number, 0)."""

HALTED = "the emulator halted on an error in the game"
HUNG = "the game hung, and the watchdog stopped it"
CRASHED = "the emulator crashed or hung, and was started again"
READ_LINE, READ_KEY = 0xE4, 0xF6  # the opcodes that wait for input


class State(NamedTuple):
    """A saved game. Play may go on from it any number of times."""

    memory: bytes
    stack: bytes
    """Its unused end holds what the interpreter keeps besides: see `frotz.Console`."""
    registers: tuple[int, ...]
    """Program counter, stack and frame pointers, frame count, opcode, and three of the RNG."""

    def __bool__(self) -> bool:
        return bool(self.memory)

    @property
    def wants_key(self) -> bool:
        """Whether the game waits for a single key, and not for a line."""
        return self.registers[4] == READ_KEY

    @property
    def rng(self) -> tuple[int, ...]:
        return self.registers[-3:]

    def with_rng(self, rng: tuple[int, ...]) -> "State":
        return self._replace(registers=self.registers[:-3] + rng)


class Outcome(NamedTuple):
    """What one command did."""

    text: str
    score: int = 0
    ending: Ending | None = None
    world: int = 0
    """A hash of where every object is and what attributes it has, the score and the ending."""
    state: Any = State(b"", b"", ())
    """What the game plays on from. A story's is empty, and so false, unless it was asked for."""
    error: str | None = None
    """Set if the emulator failed; the other fields then mean nothing."""
    views: Sequence["Outcome"] = ()
    """The outcomes of `Try.views`, unless the game ended or they crashed the emulator."""


class Start(NamedTuple):
    """Asks for the score and world of a state, or of the opening under an emulator seed."""

    origin: State | int


class Try(NamedTuple):
    """Asks for the outcome of each command, every one played from the same state."""

    state: State
    score: int
    commands: Sequence[str]
    keep_states: bool = False
    views: Sequence[str] = ()
    """Commands to try from each kept state, which spares sending it back."""


Plan = Generator[Start | Try, list[Outcome], Result]
"""A plan whose requests are for the emulator."""


@dataclasses.dataclass(frozen=True)
class GameInfo:
    """What is the same in every state of a game."""

    templates: tuple[str, ...]
    """Commands with up to two "OBJ" slots."""
    dictionary: tuple[str, ...]
    """The words that the parser knows, as `cut` leaves them."""
    charset: Charset = dataclasses.field(repr=False)
    nouns: frozenset[str]
    adjectives: frozenset[str]
    max_score: int
    """0 if the story does not say."""
    default_seed: int
    """The emulator seed under which the game's published solution works."""
    objects: ObjectTable = dataclasses.field(repr=False)
    named: Mapping[str, Sequence[int]] = dataclasses.field(repr=False)
    """By its cut form, the objects that a word may mean."""
    player: int = dataclasses.field(repr=False)
    """The player's object, or 0 if it was not found."""
    lasting_attributes: tuple[int, ...] = dataclasses.field(repr=False)
    """By object, a mask of the attributes that count as part of the world."""
    watched: tuple[int, ...] = dataclasses.field(default=(), repr=False)
    """The addresses of the variables that count as part of the world."""
    max_command_length: int = MAX_COMMAND_LENGTH
    """A longer command would overwrite the game's memory."""
    instructions: int = 0
    """That the first `inventory` takes: what a command costs, on any machine."""

    @property
    def word_length(self) -> int:
        """How many plain letters of a word the dictionary keeps."""
        return self.charset.word_length

    def room(self, state: State) -> int:
        return self.objects.room(state.memory, self.player)

    def nearby(self, state: State) -> tuple[int, ...]:
        """The objects in the player's room, however deep."""
        return self.objects.around(state.memory, self.player)

    def meant(self, name: str) -> set[int]:
        """The objects that each word of a name may mean."""
        first, *others = (self.named.get(self.cut(word), ()) for word in name.split(" "))
        return set(first).intersection(*others)

    def condition(self, state: State, numbers: Iterable[int]) -> int:
        """A hash of some objects' holders and lasting attributes, the same in every process."""
        table, memory, masks = self.objects, state.memory, self.lasting_attributes
        size, bits = table.entry_size, 8 * table.link_bytes
        begin, holder = table.start - size, (1 << bits) - 1
        end = begin + table.attribute_bytes + table.link_bytes
        entries = ((n, memory[begin + n * size : end + n * size]) for n in sorted(numbers))
        return hash(tuple((n, int.from_bytes(e) & (masks[n] << bits | holder)) for n, e in entries))

    def variables(self, state: State) -> bytes:
        """The values of those that are watched."""
        return bytes(map(state.memory.__getitem__, self.watched))

    def cut(self, word: str) -> str:
        """What the dictionary keeps of a word."""
        return self.charset.cut(word)


def signed_score(score: int, max_score: int) -> int:
    """Jericho reads many scores as one unsigned byte, so that it gives 255 for -1."""
    return score - 256 if 0 < 256 - score < score - max_score else score
