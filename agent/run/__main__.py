"""`python -m agent.run` is `mettle run`."""

import sys

from agent.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
