"""Plumbing that is particular to no part: files, tables, figures and the machine."""
