"""Turns users' cells into the raw values that a graph takes, by the kind of each column."""
