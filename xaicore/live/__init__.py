"""Work that runs a model while someone waits: the live page, a reader's own box, and `xaibench explain`."""
