"""Reviewing a job: what `extract` keeps for it, the corrections, and the pages that show them."""
