"""Measuring an agent against labelled cases."""
