"""`python -m mlf` is the `mlf` command."""

import sys

from mlf.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
