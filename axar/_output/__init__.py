"""From a declared type to a schema on the wire, and from a model's text back to a value."""
