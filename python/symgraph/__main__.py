"""The `symgraph` command."""

import os
import signal
import sys
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    # Python ignores these signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(_native.__file__), "symgraph-program")
    os.execv(program, ["symgraph", *sys.argv[1:]])


if __name__ == "__main__":
    main()
