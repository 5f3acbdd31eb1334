"""What ``xaibench`` hands to Streamlit.

With a ``pages/`` folder beside its script, Streamlit can serve a cold link without running the script.
This folder has none, so every visit goes through ``app.py``.
"""

import runpy
from pathlib import Path

package = Path(__file__).parents[2]
installed = package / "_dashboard" / "app.py"
runpy.run_path(str(installed if installed.exists() else package.parent / "app.py"))
