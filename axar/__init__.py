"""Typed LLM agents as ordinary classes."""
