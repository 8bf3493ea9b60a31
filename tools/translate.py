"""The same as `nmt translate`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # so that a checkout works without being installed
    from nmt.cli.main import main

    sys.exit(main(["translate", *sys.argv[1:]]))
