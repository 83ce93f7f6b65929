"""Characters that files can spell, but that no request or database takes."""


def well_formed(text: str) -> str:
    """The text without NULs, with the halves of a surrogate pair joined and a lone half replaced."""
    return text.replace("\0", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
