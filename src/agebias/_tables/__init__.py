"""Tables as people save them: one reader, one writer, and the spellings of the study's words."""

from agebias._tables.delimited import write_csv
from agebias._tables.reading import read_table
from agebias._tables.spelling import canonical

__all__ = ["canonical", "read_table", "write_csv"]
