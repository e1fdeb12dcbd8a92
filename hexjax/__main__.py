import sys

from hexjax.cli import main

sys.exit(main())
