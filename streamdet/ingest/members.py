"""The members met so far in the objects that hold scored fields, apart from any wrapper.

The quick path points out a record with any other member, so a new field shows at its first record.
"""

import re
from typing import Any

from streamdet.ingest.layout import Layout
from streamdet.ingest.shapes import Path

Known = dict[Path, dict[str, None]]
"""Each object's members, in the order of a record, which msgspec reads most quickly."""
_MOST_UNCHOSEN = 4
"""Naming a member, and not skipping it, adds about 3% to the time of decoding a short message."""
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f\ufffd]')
"""msgspec takes no such name for a member, or would not find it in a message that is not UTF-8."""


class Members:
    def __init__(self, layout: Layout) -> None:
        self.known: Known = {}
        """Empty once there are too many to keep track of."""
        self._room = _MOST_UNCHOSEN
        choice = layout.choice
        paths = layout.paths or {n: (*n.split("."),) for n in (*choice.numeric, *choice.labels)}
        for name in choice.numeric:
            path = paths[name]
            wrapping = max(len(path) - 1 - name.count("."), 0)
            self.known |= {path[:depth]: {} for depth in range(wrapping, len(path))}
        for path in paths.values():
            for depth, step in enumerate(path):
                if isinstance(step, str) and path[:depth] in self.known:
                    self.known[path[:depth]][step] = None

    def learn(self, item: Any) -> bool:
        """Whether the record has a member that no earlier one had."""
        new: list[str] = []
        for path, members in self.known.items():
            node = item
            try:
                for step in path:
                    node = node[step]
                if not node.keys() <= members.keys():
                    new += (name for name in node if name not in members)
                    self.known[path] = dict.fromkeys(node) | members
            except (LookupError, TypeError, AttributeError):
                continue  # This record has no object there.
        if new:
            self._room -= len(new)
            if self._room < 0 or any(map(_UNNAMEABLE.search, new)):
                self.known = {}
        return bool(new)
