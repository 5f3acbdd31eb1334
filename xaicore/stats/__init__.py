"""From scores to conclusions. docs/protocol.md gives the rules in words."""
