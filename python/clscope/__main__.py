"""`python -m clscope`, for an environment whose scripts are not on the path."""

import os
import subprocess
import sys

from ._command import executable

if os.name == "nt":
    sys.exit(subprocess.call([executable(), *sys.argv[1:]]))
os.execv(executable(), ["clscope", *sys.argv[1:]])
