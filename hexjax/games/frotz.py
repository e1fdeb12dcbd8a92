"""Jericho's build of Frotz, called directly, with a saved game that is complete.

Jericho saves the Z-machine alone. The interpreter also keeps unread keys, the last word of its
output, the window and its modes, the seed that `random(0)` returns to, and an undo history. Any of
them would carry something of one probe into the next reply. Undo is switched off, and the rest is a
`Console`, which a `State` holds in the unused end of its stack.
"""

import ctypes
import os
import re
import struct
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import jericho

from hexjax.games.records import READ_KEY, READ_LINE, State
from hexjax.games.story import Story

_OPCODE = ctypes.CFUNCTYPE(None)
_QUIT, _SET_WINDOW, _PRINT_UNICODE = 0x0A, 0x2B, 0x0B  # places in Frotz's tables of opcodes
_UNDO_SLOTS = 10  # the place of that number in its `f_setup`
_HEADER = struct.Struct(">I???BH")
_MARK = b"\x01"  # a key that no command holds
_ESCAPE = re.compile(r"\xa0\{(\d+)}")  # stands for a letter that Frotz could not print


class Console(NamedTuple):
    """All zeros for a plain prompt, so a stack that says nothing stands for one."""

    seed: int = 0
    is_upper_window: bool = False
    is_unbuffered: bool = False
    is_muted: bool = False
    keys: bytes = b""
    """Typed, and not yet read. A prompt for a key takes one letter of a command at a time."""
    output: bytes = b""
    """Printed, and not yet shown."""

    def pack(self) -> bytes:
        return _HEADER.pack(*self[:4], len(self.keys), len(self.output)) + self.keys + self.output

    @classmethod
    def unpack(cls, stack: bytes) -> Self:
        seed, is_upper, is_unbuffered, is_muted, keys, output = _HEADER.unpack_from(stack)
        rest = stack[_HEADER.size : _HEADER.size + keys + output]
        return cls(seed, is_upper, is_unbuffered, is_muted, rest[:keys], rest[keys:])


class Frotz:
    """One interpreter. It can hang or crash, so only worker processes create it.

    For a game that Jericho knows, replies are as Jericho trims them. For any other they are whole,
    and `main_text` leaves out the status line.
    """

    def __init__(self, story: Story) -> None:
        self._story = story
        self._data, self._stand_ins = _in_latin_1(story)
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            # Under another name, since Jericho plays commands of its own in a file called "tw-…".
            (copy := Path(folder) / "story.z5").write_bytes(story.data)
            self.env = jericho.FrotzEnv(str(copy))
            self.words = self.env.get_dictionary()
        self.lib = lib = self.env.frotz_lib
        self.is_known = story.is_known
        lib.getRngA.restype, lib.dumb_get_screen.restype = ctypes.c_long, ctypes.c_char_p
        lib.os_read_key.restype = ctypes.c_char
        self.halted, self._window, self._is_buffered, self._is_shown = (
            ctypes.c_int.in_dll(lib, name)
            for name in ("emulator_halted", "cwin", "enable_buffering", "ostream_screen")
        )
        self._operands = (ctypes.c_uint16 * 8).in_dll(lib, "zargs")
        # Setting these directly costs a fifth of calling their setters, and every probe does it.
        self._pointers = [ctypes.c_void_p.in_dll(lib, name) for name in ("pcp", "sp", "fp")]
        self._frames = ctypes.c_uint16.in_dll(lib, "frame_count")
        self._opcode = ctypes.c_uint8.in_dll(lib, "next_opcode")
        stack = (ctypes.c_uint8 * lib.getStackSize()).in_dll(lib, "stack")
        self._stack, self._stack_address = memoryview(stack).cast("B"), ctypes.addressof(stack)
        self._switches: list[tuple[int, int]] = []
        """In the last output, where each stretch of text ends, and the window that it went to."""
        self._output, self.has_quit = b"", False
        self._hooks = [self._hook("op0_opcodes", _QUIT, self._quit)]
        if not self.is_known:
            self._hooks.append(self._hook("var_opcodes", _SET_WINDOW, self._switch_window))
            self._hooks.append(self._hook("ext_opcodes", _PRINT_UNICODE, self._print_unicode))
        self._console = Console()

    def boot(self, seed: int) -> str:
        """Starts the story afresh, and returns its opening."""
        lib, data = self.lib, self._data
        while ctypes.c_int.in_dll(lib, "ostream_memory").value:  # left open by a halt
            lib.memory_close()
        self._set_console(Console(seed))
        self._take_keys()
        lib.setRng(0, 0, 0)
        lib.shutdown()
        self._switches, self.has_quit = [], False
        # Jericho plays the data, and only looks up the file's MD5. Any other file means "unknown".
        path = os.fsencode(self._story.path if self.is_known else __file__)
        opening = lib.setup(path, seed, data, len(data))
        (ctypes.c_int * (_UNDO_SLOTS + 1)).in_dll(lib, "f_setup")[_UNDO_SLOTS] = 0
        self._address = ctypes.c_void_p.in_dll(lib, "zmp").value or 0
        memory = (ctypes.c_uint8 * lib.getRAMSize()).from_address(self._address)
        self.memory = memoryview(memory).cast("B")
        return self._finish(opening)

    def step(self, command: str) -> str:
        self._switches, self.has_quit = [], False
        if not command.isascii():
            command = command.lower().translate({ord(c): at for at, c in self._stand_ins.items()})
        return self._finish(self.lib.step(f"{command}\n".encode("latin-1", "replace")))

    def main_text(self) -> str:
        """The last reply, without what went to the upper window."""
        kept, begin = [], 0
        for end, window in (*self._switches, (len(self._output), self._window.value)):
            if window == 0:
                kept.append(self._output[begin:end])
            begin = end
        return self._decode(b"".join(kept))

    @property
    def wants_key(self) -> bool:
        return self._opcode.value == READ_KEY

    def save(self) -> State:
        """It empties the console, so restore the state before playing on."""
        lib = self.lib
        machine = lib.getPC(), lib.getSP(), lib.getFP(), lib.getFrameCount(), lib.get_opcode()
        rng = lib.getRngA(), lib.getRngInterval(), lib.getRngCounter()
        keys = self._take_keys() if machine[-1] == READ_KEY else b""  # a line discards them
        output, is_upper = self._take_output(), self._window.value != 0
        if is_upper:  # only the lower window has a mode of its own
            self._run(lib.z_set_window, 0)
        modes = is_upper, not self._is_buffered.value, not self._is_shown.value
        console, unused = Console(self._console.seed, *modes, keys, output).pack(), 2 * machine[1]
        stack = console.ljust(unused, b"\0")[:unused] + self._stack[unused:]
        return State(self.memory.tobytes(), stack, (*machine, *rng))

    def restorer(self, state: State) -> Callable[[], None]:
        """A function that puts the interpreter in a state, for calling before each probe."""
        lib, console = self.lib, Console.unpack(state.stack)
        memory, stack, (counter, stack_pointer, frame_pointer, frames, opcode, *rng) = state
        (counter_now, stack_now, frame_now), base = self._pointers, self._stack_address

        def restore() -> None:
            self._set_console(console)
            if opcode == READ_KEY:
                self._take_keys()
                lib.dumb_set_next_action(_MARK + console.keys + b"\n")
                lib.os_read_key(0, 0)  # takes the mark, and leaves the rest unread
            self.memory[:], self._stack[:] = memory, stack
            counter_now.value = self._address + counter
            stack_now.value, frame_now.value = base + 2 * stack_pointer, base + 2 * frame_pointer
            self._frames.value, self._opcode.value = frames, opcode
            lib.setRng(*rng)

        return restore

    def profile(self, command: str) -> tuple[int, set[int], int]:
        """Plays a command slowly, for the size of the game's input buffer (0 if it takes a key),
        the attributes that it clears and the number of its instructions."""
        lib, cleared, instructions = self.lib, set(), 0
        count = ctypes.c_int.in_dll(lib, "attr_clr_cnt")
        is_line = lib.get_opcode() == READ_LINE
        lib.dumb_set_next_action(f"{command}\n".encode())
        lib.zstep()
        size = ctypes.c_uint8.from_address(self._address + self._operands[0]).value * is_line
        while lib.get_opcode() not in (READ_LINE, READ_KEY) and not self.halted.value:
            count.value, instructions = 0, instructions + 1
            lib.zstep()
            if count.value:
                cleared.add(self._operands[1])
        return size, cleared, instructions

    def _finish(self, reply: bytes) -> str:
        self._output = reply if self.is_known else reply + self._take_output()
        return self._decode(self._output)

    def _decode(self, output: bytes) -> str:
        text = output.decode("latin-1")
        if text.isascii():
            return text
        return _ESCAPE.sub(lambda code: chr(int(code[1])), text.translate(self._stand_ins))

    def _set_console(self, console: Console) -> None:
        lib = self.lib
        is_plain = self._is_buffered.value and self._is_shown.value and not self._window.value
        if not is_plain or console[:4] != (self._console.seed, False, False, False):
            self._run(lib.z_buffer_mode, not console.is_unbuffered)
            self._run(lib.z_set_window, console.is_upper_window)
            self._is_shown.value = not console.is_muted
            lib.set_random_seed(console.seed)
            self._console = console
        lib.new_line()  # which also returns the cursor
        lib.dumb_clear_screen()
        if console.output:
            lib.os_display_string(console.output)

    def _take_keys(self) -> bytes:
        self.lib.dumb_set_next_action(_MARK + b"\n")
        return b"".join(iter(lambda: self.lib.os_read_key(0, 0), _MARK))

    def _take_output(self) -> bytes:
        self.lib.flush_buffer()
        output = self.lib.dumb_get_screen()
        self.lib.dumb_clear_screen()
        return output

    def _run(self, opcode: Callable[[], None], operand: int) -> None:
        self._operands[0] = operand
        opcode()

    def _hook(self, table: str, place: int, function: Callable[[], None]) -> object:
        hook = _OPCODE(function)
        (_OPCODE * (place + 1)).in_dll(self.lib, table)[place] = hook
        return hook

    def _quit(self) -> None:
        """Jericho would run on into whatever follows. This stops it, as if at a prompt."""
        self.has_quit = True
        self.lib.setPC(self._story.data.index(READ_LINE, len(self.memory)))

    def _switch_window(self) -> None:
        self.lib.flush_buffer()
        self._switches.append((len(self.lib.dumb_get_screen()), self._window.value))
        self.lib.z_set_window()

    def _print_unicode(self) -> None:
        code = self._operands[0]
        if code < 0x100 or ctypes.c_int.in_dll(self.lib, "ostream_memory").value:
            self.lib.z_print_unicode()
        elif chr(code).isprintable():
            self.lib.print_string(b"\xa0{%d}" % code)


def _in_latin_1(story: Story) -> tuple[bytes, dict[int, str]]:
    """This Frotz has only Latin-1. Gives the story with a spare code in place of each other letter
    of its Unicode table, and the letter that each such code stands for."""
    data, letters = bytearray(story.data), story.charset.extras
    foreign = [pair for pair in zip(story.unicode_table, letters, strict=False) if pair[1] > "\xff"]
    spare = [code for code in range(0xA1, 0x100) if chr(code) not in letters]
    # Frotz lowers the case of what is typed, so only capitals may stand for capitals.
    foreign.sort(key=lambda pair: not pair[1].islower())
    spare.sort(key=lambda code: chr(code).isupper())
    stand_ins = {}
    for (address, letter), code in zip(foreign, spare, strict=False):
        data[address : address + 2], stand_ins[code] = code.to_bytes(2), letter
    return bytes(data), stand_ins
