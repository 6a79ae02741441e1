"""A notice that explains the delay while kernels compile."""

import sys
from contextlib import AbstractContextManager

from numba.core import event


class _CompilationListener(event.Listener):  # type: ignore[misc]
    has_printed = False

    def on_start(self, _: object) -> None:
        if not self.has_printed and sys.stderr.isatty():
            self.has_printed = True
            print("Compiling for this machine, which can take half a minute the first time.", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass


def report_compilation() -> AbstractContextManager[object]:
    """A context in which the first kernel that is not yet cached prints a line on a terminal."""
    context: AbstractContextManager[object] = event.install_listener("numba:compile", _CompilationListener())
    return context
