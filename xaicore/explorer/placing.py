"""PaCMAP as a program: N×F features in, N×2 points out, both as .npy.

It has a process of its own because its faiss is reported to crash beside torch on macOS.
"""

import io
import sys
from contextlib import redirect_stdout

import numpy as np

if __name__ == "__main__":
    features = np.load(io.BytesIO(sys.stdin.buffer.read()))
    with redirect_stdout(sys.stderr):
        import pacmap

        points = pacmap.PaCMAP(n_neighbors=max(1, min(10, len(features) // 4)), random_state=0).fit_transform(features)
    out = io.BytesIO()
    np.save(out, points)
    sys.stdout.buffer.write(out.getvalue())
