"""One reader for each format: a function `read(source)` that gives the text, or a `Content` with the pages.

A reader imports its library when it is called, and raises `InputError` for what it can explain. Any other exception is
reported as a broken file.
"""
