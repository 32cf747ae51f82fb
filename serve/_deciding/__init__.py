"""The way of a request for decisions, and POST /predict, which is the usual start of it."""
