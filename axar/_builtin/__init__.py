"""Middleware that declarations and settings turn on by themselves."""
