import os
import sys

# `python -m` puts the current folder first, where any cuda.py or rich.py would be run.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from gpuerrors._cli.main import main

raise SystemExit(main())
