"""Asking again for only what failed, and noticing what the model then leaves out. It all works on plain data."""
