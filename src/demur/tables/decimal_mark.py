from demur.tables.numbers import is_ambiguous

__all__ = ["is_ambiguous"]
