"""ETBT and peak selection."""
