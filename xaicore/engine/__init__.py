"""Everything that needs torch: models, methods, metrics, and the sharing of passes between them."""
