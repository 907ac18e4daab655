"""Bags, data sets and training windows."""
