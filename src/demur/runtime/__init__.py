"""Runs a model file and puts its decisions into words."""
