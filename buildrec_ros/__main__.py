"""`python -m buildrec_ros` is `buildrec`."""

import sys

from buildrec_ros.cli.main import main

sys.exit(main())
