"""A person at the review page."""

from pathlib import Path

import lxml.html

from axar.cli._job import shape_of
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import CorrectionsFile
from axar.cli._review.desk import Change, Desk, Look, Pointing
from axar.cli._review.job import Job
from axar.cli._review.job_file import JobFile
from axar.cli._review.publishing import Publisher


class Tab:
    """Does what the page does, with no browser and no HTTP."""

    def __init__(self, output="out.csv"):
        self.output = Path(output).absolute()
        file = JobFile.beside(self.output)
        self.answers = AnswerType(shape_of(file.about().schema))
        self.job = Job(file, CorrectionsFile(self.output), self.answers)
        self.desk = Desk(self.job)
        self.seen = self.desk.look(Look())

    def look(self, **asked):
        self.seen = self.desk.look(Look(**{"stop": self.seen["stop"], **asked}))
        return self.seen

    def change(self, action, *path, **more):
        self.desk.change(Change(stop=self.seen["stop"], version=self.seen["version"], action=action, path=path, **more))
        self.look()

    def type(self, text, *path, **more):
        self.change("type", *path, text=text, **more)

    def picks(self, *path, **pointing):
        return self.desk.picks(Pointing(stop=self.seen["stop"], path=path, **pointing))

    def texts(self, part, query):
        found = lxml.html.fromstring(f"<div>{self.seen[part]}</div>").xpath(query)
        return [" ".join((each if isinstance(each, str) else each.text_content()).split()) for each in found]

    def reasons(self):
        return self.texts("card", "//ul/li")

    def result(self):
        return self.job.reviewed(self.seen["stop"].position).result

    def publish(self):
        told = []
        Publisher(self.output, self.answers, told.append).publish_corrections()
        return told
