from demur.tables.numbers import learn_number_style, read_numbers

__all__ = ["learn_number_style", "read_numbers"]
