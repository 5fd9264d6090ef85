"""Criteria, model sets, searches, averaging and cross-validation."""
