"""`python -m tutti_ccl.torch` builds the backend ahead of time, and prints where it is."""

import sys

from .._errors import Error
from . import _build

try:
    print(_build.build_ahead())
except Error as error:
    sys.exit(f"tutti: {error}")
