"""`python -m geminga` becomes the program, for an environment that is not on the PATH."""

import os
import sys

from . import GemingaError, find_program

try:
    os.execv(find_program(), ["geminga", *sys.argv[1:]])
except (GemingaError, OSError) as error:
    sys.exit(str(error))
