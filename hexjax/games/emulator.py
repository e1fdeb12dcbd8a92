"""What a command did: the reply, the score, the ending and the state of the world."""

import ctypes
import hashlib
import re
from collections.abc import Iterator

import numpy as np

from hexjax.games import endings
from hexjax.games.commands import MAX_COMMAND_LENGTH, without_echo
from hexjax.games.description import Description, Patterns
from hexjax.games.frotz import Frotz
from hexjax.games.grammar import is_textworld
from hexjax.games.objects import ObjectTable
from hexjax.games.records import HALTED, LOSSES, Ending, GameInfo, Outcome, State, Try, signed_score
from hexjax.games.story import Entry, Story

# Version 3 draws its status line before the reply, and so a turn late.
_LEADING_STATUS = re.compile(r"\A[^\n]*(?:Score|Time): *-?\d[^\n]*\n")
_TRUE_MAX_SCORES = {"afflicted": 117}  # where Jericho gives its walkthrough's score instead
_NOUN, _ADJECTIVE = 0x80, 0x20  # flags of the dictionary; only Infocom's language has the second


class Emulator:
    """Plays commands from saved states. It keeps nothing from one request to the next."""

    def __init__(self, story: Story, description: Description) -> None:
        self._story, self._description = story, description
        self._patterns = Patterns(description)
        self._frotz = frotz = Frotz(story)
        self._objects = ObjectTable.of(story)
        self._boot(1)
        self.info = None if frotz.halted.value else self._read_info()

    def start(self, origin: State | int) -> Outcome:
        if isinstance(origin, State):
            self._frotz.restorer(origin)()
            self._frotz.lib.set_narrative_text(b"")  # Jericho reads some scores from it
        reply, text = ("", "") if isinstance(origin, State) else self._boot(origin)
        state = self._frotz.save()
        score = self._score(reply, 0, state)
        if self._frotz.halted.value:
            return self._recover()
        self._frotz.restorer(state)()
        return Outcome(text, score, None, self._world(self._table(), score, None), state)

    def attempt(self, request: Try) -> Iterator[Outcome]:
        frotz, restore = self._frotz, self._frotz.restorer(request.state)
        restore()
        before = self._table(), request.score, None
        world_before = self._world(*before)
        for at, command in enumerate(request.commands):
            if at:
                restore()
            reply = frotz.step(command)
            text, table, is_over = self._clean(reply), self._table(), self._is_over(reply)
            is_doubtful = not is_over and endings.may_be_last(reply, frotz.wants_key)
            told = self._told_ending(reply) if is_over or is_doubtful else None
            may_ask = self._description.score_command and not is_over
            must_save = request.keep_states or is_doubtful or (may_ask and table != before[0])
            state = frotz.save() if must_save else None
            score = self._score(reply, request.score, state if may_ask else None)
            if state and is_doubtful:
                is_over = self._is_stuck(state)
            if score != request.score and self._description.score_address and not is_over:
                # As in Jericho, points that come with a question count when it has been answered.
                score = request.score if self._is_asking(request.state, state) else score
            if frotz.halted.value:
                yield self._recover()
                continue
            after = (table, *self._conclude(score, told)) if is_over else (table, score, None)
            world = world_before if after == before else self._world(*after)
            kept = (state,) if state and request.keep_states else ()
            yield Outcome(text, after[1], after[2], world, *kept)

    def halt(self) -> None:
        """Ends the command in progress, from another thread, if it loops in the game's code."""
        self._frotz.halted.value = 1

    def _recover(self) -> Outcome:
        """A command that was cut short may have left anything behind in the interpreter."""
        self._frotz.boot(1)
        return Outcome("", error=HALTED)

    def _boot(self, seed: int) -> tuple[str, str]:
        """The last reply of the opening, and the text of all of it."""
        texts = [self._clean(reply := self._frotz.boot(seed))]
        for command in self._description.opening or ():
            texts.append(self._clean(reply := self._frotz.step(command)))
        return reply, "\n\n".join(filter(None, texts))

    def _clean(self, reply: str) -> str:
        if self._frotz.is_known:
            return reply.strip()
        text = self._frotz.main_text()
        if self._story.version == 3:
            text = _LEADING_STATUS.sub("", text)
        return text.rstrip("> \n").strip()

    def _is_over(self, reply: str) -> bool:
        """Whether the description, Jericho or the story itself leaves no doubt of it."""
        frotz, described = self._frotz, self._description
        if frotz.has_quit or self._described_ending(reply):
            return True
        if frotz.is_known and not described.victory and frotz.lib.victory():
            return True
        return not described.death and (
            frotz.lib.game_over() if frotz.is_known else endings.tells_of_death(reply)
        )

    def _is_asking(self, before: State, saved: State | None) -> bool:
        if (state := saved or self._frotz.save()).wants_key:
            return not before.wants_key
        self._frotz.restorer(state)()
        looked = self._reply_to("look")
        self._frotz.restorer(state)()
        return self._first_look != looked == self._reply_to("inventory")

    def _is_stuck(self, state: State) -> bool:
        """Whether commands and answers alike get one reply, as at a story's last question.

        A parser for another language does that too, but did so from the opening on.
        """
        self._frotz.restorer(state)()
        replies = set(map(self._reply_to, ("look", "inventory", "yes", "1")))
        return len(replies) == 1 and self._first_look not in replies

    def _reply_to(self, command: str) -> str:
        return without_echo(self._clean(self._frotz.step(command)), command)

    def _described_ending(self, reply: str) -> Ending | None:
        described = self._description
        if not (described.victory or described.death or described.defeat):
            return None
        return next((end for end in ("victory", *LOSSES) if self._patterns.find(end, reply)), None)

    def _told_ending(self, reply: str) -> Ending | None:
        is_won = self._frotz.is_known and self._frotz.lib.victory()
        told = "victory" if is_won else endings.told_ending(reply)
        is_overruled = told == "victory" and self._description.victory
        return self._described_ending(reply) or (None if is_overruled else told)

    def _conclude(self, score: int, told: Ending | None) -> tuple[int, Ending]:
        """The final score and ending. As in Jericho, a game with no score gives 1 for winning."""
        if not self._frotz.is_known and self._max_score <= 1 and score == 0:
            return int(told == "victory"), told or "ended"
        is_full = not self._description.victory and score >= self._max_score > 0
        return score, told or ("victory" if is_full else "ended")

    def _score(self, reply: str, otherwise: int, ask_in: State | None) -> int:
        """`ask_in` is the present state, if the description's `score_command` may be played."""
        frotz, described = self._frotz, self._description
        if described.score:
            found = self._patterns.find("score", _LEADING_STATUS.sub("", reply))
            if not found and ask_in and described.score_command:
                frotz.restorer(ask_in)()
                answer = frotz.step(described.score_command)
                found = self._patterns.find("score", _LEADING_STATUS.sub("", answer))
            return int(found[-1]) if found and re.fullmatch(r"-?\d+", found[-1]) else otherwise
        if address := described.score_address:
            held = int.from_bytes(frotz.memory[address : address + 2]) ^ described.score_tag
            return held - (held >> 15 << 16)
        return signed_score(frotz.lib.get_score(), self._max_score) if frotz.is_known else 0

    def _table(self) -> bytes:
        """The object table's lasting bits, and the variables that Jericho watches."""
        memory = self._frotz.memory
        table = np.frombuffer(memory, np.uint8, self._mask.size, self._objects.start) & self._mask
        return table.tobytes() + bytes([memory[address] for address in self._watched])

    def _world(self, table: bytes, score: int, ending: Ending | None) -> int:
        whole = table + f"{score} {ending}".encode()
        return int.from_bytes(hashlib.sha1(whole, usedforsecurity=False).digest()[:8])

    def _read_info(self) -> GameInfo:
        frotz, table, described = self._frotz, self._objects, self._description
        lib, words, bindings = frotz.lib, self._words(), self._story.bindings
        restore, cleared = frotz.restorer(frotz.save()), set()
        restore()
        self._first_look = self._reply_to("look")
        for command in ("look", "inventory"):
            restore()
            buffer_size, more, instructions = frotz.profile(command)
            cleared |= more
        if frotz.halted.value:
            self._recover()
        self._mask = self._lasting_bits(cleared)
        addresses = ctypes.POINTER(ctypes.c_uint16).in_dll(lib, "special_ram_addrs")
        self._watched = tuple(addresses[: lib.get_special_ram_size()])
        if is_textworld([word.word for word in words]):
            # TextWorld keeps states such as "fried" as small numbers in the objects' properties.
            first = table.start + self._mask.size
            places = range(first, min(self._story.globals_start, len(frotz.memory)))
            self._watched = tuple(at for at in places if 0 < self._story.word_at(at - 1) < 16)
        keeps_score = bool(frotz.is_known or described.score or described.score_address)
        known_max = frotz.is_known and _TRUE_MAX_SCORES.get(bindings["name"], lib.get_max_score())
        self._max_score = described.max_score or known_max or int(not keeps_score)
        flags = self._mask.reshape(-1, table.entry_size)[:, : table.attribute_bytes]
        longest_command = buffer_size - 1 if buffer_size else MAX_COMMAND_LENGTH
        nouns = frozenset(word.word for word in words if word.flags & _NOUN)
        adjectives = frozenset(word.word for word in words if word.flags & _ADJECTIVE)
        return GameInfo(
            templates=tuple(frotz.env.act_gen.templates) if bindings else (),
            dictionary=tuple(dict.fromkeys(word.word for word in words)),
            charset=self._story.charset,
            nouns=nouns,
            adjectives=adjectives,
            max_score=self._max_score,
            default_seed=bindings.get("seed", 1),
            objects=table,
            named=table.named(self._story, nouns | adjectives),
            player=lib.get_self_object_num() if frotz.is_known else 0,
            lasting_attributes=(0, *(int.from_bytes(row.tobytes()) for row in flags)),
            watched=self._watched,
            max_command_length=min(longest_command, MAX_COMMAND_LENGTH),
            instructions=instructions,
        )

    def _words(self) -> list[Entry]:
        """Its own games have Jericho's dictionary, as in published results."""
        if self._frotz.is_known:
            words = self._frotz.words
            return [Entry(w.word, w.is_noun * _NOUN | w.is_adj * _ADJECTIVE) for w in words]
        flags = _NOUN | _ADJECTIVE * self._story.is_zil
        return [Entry(word, own & flags) for word, own, *_ in self._story.dictionary.values()]

    def _lasting_bits(self, cleared: set[int]) -> np.ndarray:
        """A mask over the object table, for holders and for the attributes that are not noise.

        Jericho lists the noise of its games. In any other, it is the attributes that merely
        looking has `cleared`: the parser's notes.
        """
        table, flags, lib = self._objects, 8 * self._objects.attribute_bytes, self._frotz.lib
        bits = np.zeros((len(table.names) - 1, 8 * table.entry_size), bool)
        bits[:, : flags + 8 * table.link_bytes] = True
        if not self._frotz.is_known:
            bits[:, [flag for flag in cleared if flag < flags]] = False
            return np.packbits(bits)
        for number, row in enumerate(bits, start=1):
            row[:flags] = [not lib.ignore_attr_diff(number, flag) for flag in range(flags)]
            if lib.ignore_moved_obj(number, 0):
                row[flags:] = False
        return np.packbits(bits)
