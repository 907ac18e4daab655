"""Splicing, interpolation, limits and watchdogs."""
