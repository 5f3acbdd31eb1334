"""Random draws and identities, keyed by what they belong to and never by the order of work."""

import hashlib
import json

import numpy as np


def identity(*parts: object) -> str:
    """Hash values that JSON can hold to 16 hexadecimal digits, which are the same on every machine."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def digest(values: np.ndarray) -> str:
    """Hash an array's bytes. Its shape and type are not part of the hash."""
    return hashlib.blake2b(np.ascontiguousarray(values).data, digest_size=16).hexdigest()


def seed_for(*parts: object) -> int:
    """Derive a seed from the parts. It has 32 bits, the widest that numpy's legacy generator takes."""
    return int(identity(*parts)[:8], 16)


def generator(*parts: object) -> np.random.Generator:
    """Return a random generator whose draws depend on the parts alone."""
    return np.random.default_rng(int(identity(*parts), 16))
