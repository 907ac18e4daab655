"""The rqt plugin and its Qt widget."""
