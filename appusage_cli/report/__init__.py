"""Results as people read them: tables, pictures and the HTML page."""

import logging
import os

# matplotlib remarks on its cache, on fonts and on settings files, none of which a picture needs.
logging.getLogger("matplotlib").setLevel(logging.CRITICAL)
# Pictures use no backend, but an unknown one here would stop the import.
os.environ.pop("MPLBACKEND", None)
