"""What is concluded from a study or an audit, and the sentences that say so."""
