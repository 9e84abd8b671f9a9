"""`python -m provision.deploy.down out/local` stops a `local` stack's server, and keeps its data."""

import sys
from pathlib import Path

from provision.broker import LocalServer

if __name__ == "__main__":
    (folder,) = sys.argv[1:]
    print("stopped" if LocalServer(Path(folder)).stop() else "not running")
