"""Every key and encoding that is kept for good, and the opening and versioning of files.

No key takes a name from a class or a value from `vars()` of axar's own, so the rest of the code is free to change.
The one encoding that does is in `values.py`: a dataclass in a row's output, such as a `Document`, is stored by its
fields. `tests/formats` holds each format to values that its first release made.
"""
