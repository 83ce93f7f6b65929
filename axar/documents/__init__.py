"""From a file to its text. A new file format is a reader in `_readers/`, and a row in the table in `_formats.py`."""
