"""Task results: trains and scores everything behind docs/results.md."""
