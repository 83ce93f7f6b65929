"""Finding a value in a text, however the text writes it."""
