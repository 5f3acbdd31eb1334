"""What pages and the report are made of."""
