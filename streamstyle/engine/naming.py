"""Track names: the tracker's id, with a suffix if that id has named a track of the source before."""

from hashlib import blake2b

from streamstyle.limits import MAX_NAME_LENGTH

REMEMBERED_NAMES = 1 << 15  # at least this many of the latest; twice as many at most, in about 6 MB


class TrackNames:
    """Holds only hashes and counts of closed tracks' names, so no id outlives its track.

    It can pass to an engine that replaces this one, in any process, so that no name is given twice.
    """

    def __init__(self) -> None:
        self._uses: dict[int, int] = {}
        self._older_uses: dict[int, int] = {}
        self._live: set[tuple[str, str]] = set()

    def give(self, source: str, person: str | None) -> str:
        """Without an id, tracks are numbered from 1."""
        while True:
            uses = self._use(source, person)
            if person is None:
                name = str(uses)
            else:
                suffix = f"~{uses}" if uses > 1 else ""
                name = person[: MAX_NAME_LENGTH - len(suffix)] + suffix
            if (name == person or self._use(source, name) == 1) and (source, name) not in self._live:
                self._live.add((source, name))
                return name

    def release(self, source: str, name: str) -> None:
        self._live.remove((source, name))

    def retire(self, source: str, name: str) -> None:
        """Remember a name that was given elsewhere."""
        self._use(source, name)

    def _use(self, source: str, name: str | None) -> int:
        key = int.from_bytes(blake2b(f"{source}/{name or ''}".encode(), digest_size=7).digest())
        uses = self._uses[key] = (self._uses.get(key) or self._older_uses.get(key, 0)) + 1
        if len(self._uses) >= REMEMBERED_NAMES:
            self._older_uses, self._uses = self._uses, {}
        return uses
