"""Every key and encoding is as the first release made it. That includes all that axar itself says to a model."""

import json

import pytest

from tests.formats.jobs import JOBS
from tests.formats.record import GOLDEN, conversation_entries, stored_by

RELEASE = json.loads(GOLDEN.read_text())


@pytest.mark.parametrize("name", JOBS)
def test_a_job_stores_what_the_release_did(tmp_path, name):
    stored = stored_by(name, tmp_path)
    # These two fields are new, and the first release ignores them.
    del stored["row"]["checks"], stored["first cache entry"]["revision"]
    assert stored == RELEASE["jobs"][name]


def test_a_conversation_stores_what_the_release_did():
    assert conversation_entries() == RELEASE["conversations"]
