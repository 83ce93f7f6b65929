"""Every key and encoding that is kept for good, and the opening and versioning of files.

Nothing here takes a name from a class or a value from `vars()` of axar's own, so the rest of the code is free to
change. `tests/formats` holds each format to values that its first release made.
"""
