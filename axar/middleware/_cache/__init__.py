"""Answering a request with the reply that it got before."""
