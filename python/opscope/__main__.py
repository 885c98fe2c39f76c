"""The `opscope` command."""

import signal
import sys

from . import _native


def _main() -> int:
    # Ctrl-C ends the process at once, as it ends the native program, unless the caller has it ignored.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(sys.argv)


if __name__ == "__main__":
    sys.exit(_main())
