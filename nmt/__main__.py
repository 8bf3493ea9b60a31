"""`python -m nmt` is the `nmt` command, in a form that launchers can start."""

import sys

from nmt.cli.main import main

sys.exit(main())
