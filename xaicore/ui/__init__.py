"""The Streamlit side of the pages. What they show comes from ``xaicore.findings``."""
