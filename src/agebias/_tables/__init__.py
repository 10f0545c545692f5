"""Tables as people save them: one reader, one writer, and the spellings of the study's words."""

from agebias._tables.reading import read_table
from agebias._tables.spelling import canonical
from agebias._tables.writing import write_csv

__all__ = ["canonical", "read_table", "write_csv"]
