"""One builder for each finding. It works the finding out once, as blocks of ``xaicore.content``."""
