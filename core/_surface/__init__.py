"""All that the other stages may use of `core`, besides the public names and `demur._kinds.KIND`.

It is private to demur. Each module is imported alone, so that a command loads only what it needs.
"""
