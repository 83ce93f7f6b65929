"""A conversation as the entries in its store add up."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from axar._runtime.transcript import Transcript
from axar._stored.entries import NOBODY, Entry, Owner, Rewind, decode_entry, encode_entry, new_entry
from axar._threads import ForkSafeLock, bookkeeping_lock
from axar.conversation._owner import is_alive
from axar.errors import ConflictError, InputError, StoreError
from axar.messages import Message
from axar.results import Usage
from axar.stores._store import Store, conflict

# A conversation with fewer entries is read in about the time that its store takes to answer at all.
_WORTH_REMEMBERING = 32
# Of entries as they are stored. In memory they take about three times as much.
_REMEMBERED_CHARACTERS = 32 * 2**20


class Basis(NamedTuple):
    """What a turn's writes rest on. If any of it has changed, the turn has lost to another writer or a deletion.

    Attributes:
        first: The id of the conversation's first entry, if it had one.
        head: The id of the last entry that has items.
        deletions: If it had no entry: the store's mark of how often it had been deleted.
    """

    first: str | None = None
    head: str | None = None
    deletions: object = None


@dataclass
class State:
    """What the entries so far come to.

    Attributes:
        length: How many entries there are.
        characters: Their size.
        last: The id of the last entry.
        stops: How often a stop has been asked for. A served turn ends once there are more than when it began.
        stopped_turn: The name of the last turn that held the conversation, if it was asked to stop.
    """

    transcript: Transcript = field(default_factory=Transcript)
    usage: Usage = field(default_factory=Usage)
    owner: Owner | None = None
    length: int = 0
    characters: int = 0
    last: str | None = None
    stops: int = 0
    stopped_turn: str | None = None
    basis: Basis = field(default_factory=Basis)

    def copy(self) -> State:
        return replace(self, transcript=self.transcript.copy())

    def holder(self) -> Owner | None:
        """The owner, unless it has died or let its lease run out."""
        return self.owner if self.owner and is_alive(self.owner) else None

    def apply(self, text: str, conversation: str) -> None:
        entry = decode_entry(text, conversation)
        for path, content in entry.items:
            transcript = self.transcript
            for key in path:
                transcript = transcript.branch(key)
            if isinstance(content, Message):
                transcript.add(content)
            elif isinstance(content, Rewind):
                transcript.cut(content.keep)
            else:
                transcript.note(content.name, content.value)
        head = entry.id if entry.items else self.basis.head
        self.basis = Basis(self.basis.first or entry.id, head)
        self.usage += entry.usage
        self.owner = entry.owner
        if entry.owner and entry.owner.get("stop"):
            self.stops += 1
            self.stopped_turn = entry.owner["turn"]
        elif entry.owner and entry.owner["turn"] != self.stopped_turn:
            self.stopped_turn = None
        self.last = entry.id
        self.length += 1
        self.characters += len(text)


class _Remembered:
    """The states of the long conversations that this process used last.

    A web application makes a new `Conversation` for each request, which then reads only what is new. A state is
    used only while the store still holds its last entry, whose id is random, so it cannot be stale or another's.
    """

    def __init__(self) -> None:
        self._states: OrderedDict[object, State] = OrderedDict()
        self._characters = 0

    def recall(self, key: object) -> State:
        with bookkeeping_lock:
            state = self._states.get(key)
        return state.copy() if state else State()

    def remember(self, key: object, state: State) -> None:
        kept = state.copy() if state.length >= _WORTH_REMEMBERING else None
        with bookkeeping_lock:
            if old := self._states.pop(key, None):
                self._characters -= old.characters
            if kept and kept.characters <= _REMEMBERED_CHARACTERS:
                self._states[key] = kept
                self._characters += kept.characters
            while self._characters > _REMEMBERED_CHARACTERS:
                _, oldest = self._states.popitem(last=False)
                self._characters -= oldest.characters


_remembered = _Remembered()


class Log:
    """One conversation in a store. It changes only by what the store holds, and its methods block.

    Args:
        is_shared: Whether other `Conversation` objects may use the same store.
    """

    def __init__(self, store: Store, id: str, is_shared: bool = True) -> None:
        self.store = store
        self.id = id
        self._is_shared = is_shared
        # Two objects for one database must meet, and two databases with the same ids should not push each other out.
        self._key = (type(store), str(getattr(store, "path", "")), id)
        self._state: State | None = None
        self._lock = ForkSafeLock()

    def __reduce__(self) -> tuple[object, ...]:
        return Log, (self.store, self.id, self._is_shared)

    def read(self) -> State:
        """A copy of the present state."""
        with self._lock as interrupted:
            state = self._refresh(afresh=interrupted)
            if self._is_shared:
                _remembered.remember(self._key, state)
            if state.length:
                return state.copy()
            return replace(state.copy(), basis=Basis(deletions=self._deletions()))

    def ask_to_stop(self) -> str | None:
        """Add one to `stops`, and give the name of the turn that holds the conversation, if one does.

        It is written even if none does, since a turn that is still in its input guard has made no claim yet.
        """
        with self._lock as interrupted:
            state = self._refresh(afresh=interrupted)
            while state.length or not self._deletions():  # A deleted conversation must not come back for this.
                holder = state.holder()
                position = state.length
                # It has no items and repeats the claim, so the turn's own writes go on as before.
                entry = new_entry((), Usage(), {**(holder or NOBODY), "stop": True})
                try:
                    self.store.append(self.id, position, encode_entry(entry))
                except ConflictError:
                    state = self._refresh()
                    if state.length == position:  # A user's own store refuses ids that it has deleted.
                        break
                else:
                    return holder["turn"] if holder else None
            return None

    def stops(self) -> int:
        with self._lock as interrupted:
            return self._refresh(afresh=interrupted).stops

    def entries(self) -> Iterator[Entry]:
        """All that is stored, for what the present state cannot tell."""
        return (decode_entry(text, self.id) for text in self._read_from(0))

    def append(self, entry: Entry, text: str, basis: Basis, turn: str) -> None:
        """Write `entry` as `text` for `turn`, which rests on `basis`, or raise `ConflictError`."""
        with self._lock as interrupted:
            state = self._refresh(afresh=interrupted)
            while state.last != entry.id:  # It may be there from an attempt whose answer was lost.
                if state.basis.head != basis.head or self._was_deleted(state, basis):
                    raise conflict(self.id)
                self.check_free(state, turn)
                position = state.length
                try:
                    self.store.append(self.id, position, text)
                except ConflictError:
                    state = self._refresh()
                    if state.length == position:
                        raise
                else:
                    state.apply(text, self.id)
                    if position == 0:
                        self._undo_if_deleted(entry, basis)

    def _was_deleted(self, state: State, basis: Basis) -> bool:
        if basis.first is not None:
            return state.basis.first != basis.first
        # Once a turn's own items are stored, a deletion shows as a change of the head.
        return basis.head is None and self._deletions() != basis.deletions

    def _undo_if_deleted(self, first: Entry, basis: Basis) -> None:
        """A deletion may have come between the check and the write of the first entry."""
        if self._deletions() != basis.deletions:
            if self._refresh().basis.first == first.id:
                self.store.delete(self.id)
            raise conflict(self.id)

    def _deletions(self) -> object:
        """Deleting a conversation that has no entry yet changes no entry, so our own stores keep count of it."""
        count = getattr(self.store, "_deletions", None)
        return count(self.id) if count else None

    def check_free(self, state: State, turn: str) -> None:
        owner = state.holder()
        if owner and owner["turn"] != turn:
            host = owner["host"].partition(" ")[0]
            raise ConflictError(
                f"Conversation {self.id!r}: process {owner['pid']} on {host} is in the middle of a turn. "
                "Retry when it has finished."
            )

    def _refresh(self, afresh: bool = False) -> State:
        if self._state is None or afresh:
            self._state = _remembered.recall(self._key) if self._is_shared else State()
        try:
            if not self._catch_up(self._state):
                self._state = State()
                self._catch_up(self._state)
        except (ValueError, LookupError, TypeError, InputError) as error:
            position = self._state.length
            self._state = State()
            raise StoreError(
                f"Conversation {self.id!r}: entry {position} is damaged ({type(error).__name__}). "
                "Restore it from a backup, or delete the conversation."
            ) from error
        return self._state

    def _catch_up(self, state: State) -> bool:
        """Apply the entries that are new. Give `False` if the conversation was deleted, and perhaps made anew."""
        texts = self._read_from(max(state.length - 1, 0))
        if state.length:
            if not texts or decode_entry(texts[0], self.id).id != state.last:
                return False
            texts = texts[1:]
        for text in texts:
            state.apply(text, self.id)
        return True

    def _read_from(self, position: int) -> list[str]:
        try:
            return list(self.store.read(self.id, position))
        except (ValueError, LookupError, TypeError) as error:  # These would pass for the signs of a damaged entry.
            raise StoreError(f"Conversation {self.id!r}: its store failed with {type(error).__name__}.") from error
