"""The members met so far in the objects that hold scored fields, apart from any wrapper.

The quick path points out a record with a value for any member that is not settled, so a new field
shows at its first record.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from streamdet.ingest.layout import Layout
from streamdet.ingest.shapes import Path

Known = dict[Path, dict[str, bool]]
"""Each object's members, in the order of a record, which msgspec reads most quickly, and whether
each is settled. One that has only been null is not, and nor is one whose field is on trial."""
_MOST_UNCHOSEN = 32
"""Naming a member, and not skipping it, adds about 3% to the time of decoding a short message."""
_MOST_WAITING = 256
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f\ufffd]')
"""msgspec takes no such name for a member, or would not find it in a message that is not UTF-8."""


class Members:
    def __init__(self, layout: Layout, before: Known | None = None) -> None:
        """`before` is an earlier `known`."""
        chosen: Known = {}
        choice = layout.choice
        paths = layout.paths or {n: (*n.split("."),) for n in (*choice.numeric, *choice.labels)}
        for name in choice.numeric if layout.width is None and before != {} else ():
            path = paths[name]
            wrapping = max(len(path) - 1 - name.count("."), 0)
            chosen |= {path[:depth]: {} for depth in range(wrapping, len(path))}
        for path in paths.values():
            for depth, step in enumerate(path):
                if isinstance(step, str) and path[:depth] in chosen:
                    chosen[path[:depth]][step] = True
        self._chosen = sum(map(len, chosen.values()))
        self.known = {path: (before or {}).get(path, {}) | chosen[path] for path in chosen}
        """Empty once there are too many to keep track of."""

    def has_news(self, item: Any) -> bool:
        """Whether the quick path points the record out."""
        return any(
            name not in members or (value is not None and not members[name])
            for _, members, node in self._objects(item)
            for name, value in node.items()
        )

    def learn(self, item: Any, on_trial: Collection[Path]) -> None:
        """`on_trial` are the paths of the record's fields that must be seen again."""
        waiting = {path[:depth] for path in on_trial for depth in range(1, len(path) + 1)}
        for path, members, node in self._objects(item):
            self.known[path] = dict.fromkeys(node, False) | members
            for name, value in node.items():
                self.known[path][name] |= value is not None and (*path, name) not in waiting
        names = [name for members in self.known.values() for name in members]
        settled = sum(sum(members.values()) for members in self.known.values())
        is_crowded = settled - self._chosen > _MOST_UNCHOSEN or len(names) - settled > _MOST_WAITING
        if is_crowded or _UNNAMEABLE.search("".join(names)):
            self.known = {}

    def _objects(self, item: Any) -> Iterator[tuple[Path, dict[str, bool], dict[str, Any]]]:
        for path, members in self.known.items():
            node = item
            try:
                for step in path:
                    node = node[step]
            except LookupError, TypeError:
                continue  # This record has no object there.
            if isinstance(node, dict):
                yield path, members, node
