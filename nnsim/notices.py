"""Python warnings from users' code, gathered wherever it runs and each logged once."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

log = logging.getLogger("nnsim")

Notices = dict[str, str]  # each warning's text, by the line of code that raised it


@contextmanager
def gathering() -> Iterator[Notices]:
    notices: Notices = {}
    with warnings.catch_warnings(record=True) as caught:
        yield notices
    for warning in caught:
        place = f"{warning.filename}:{warning.lineno}: {warning.category.__name__}"
        notices.setdefault(place, " ".join(str(warning.message).split()))


class NoticeBoard:
    """Remembers what one run has already said."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def post(self, notices: Mapping[str, str]) -> None:
        for place in sorted(notices.keys() - self._said):
            log.warning("%s: %s", place, notices[place])
        self._said.update(notices)

    @contextmanager
    def listening(self) -> Iterator[None]:
        with gathering() as notices:
            yield
        self.post(notices)
