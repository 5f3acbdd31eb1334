"""Replace the shipped file with the work file's results. Only here do a public dataset's heatmaps leave without it."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from xaicore.store.export import export
from xaicore.store.reader import SHIPPED, Results

if __name__ == "__main__":
    with Results(Path(sys.argv[1])) as results, TemporaryDirectory(dir=SHIPPED.parent) as folder:
        export(results, copy := Path(folder, "copy"), images=False, small=True, shipping=True)
        copy.replace(SHIPPED)
    print(f"Shipped {SHIPPED.stat().st_size / 1e6:.1f} MB")
