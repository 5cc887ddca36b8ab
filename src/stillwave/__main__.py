"""`python -m stillwave`."""

import sys

from stillwave.cli import main

if __name__ == "__main__":
    sys.exit(main())
