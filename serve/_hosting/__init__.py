"""The processes of a server: the command, BentoML's supervisor and its workers."""
