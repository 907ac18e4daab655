"""Closed-loop rollouts, replay and reports."""
