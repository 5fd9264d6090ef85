"""Recomputing a published R analysis, and grading an implementation against R."""
