"""Reading a report back, with its charts in their own units."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import edgewise


class Page:
    def __init__(self, result):
        self.result, self.html = result, Path(result["report"]).read_text(encoding="utf-8")
        # Parsing it as XML also shows that every tag is closed and all text is escaped.
        self.root = ElementTree.fromstring(self.html[self.html.index("<main>") : self.html.index("</body>")])
        self.ids = {element.get("id") for element in self.root.iterfind(".//*[@id]")}

    def __getitem__(self, key):
        return self.root.find(f".//*[@id='{key}']")

    def text(self, key):
        return " ".join(" ".join(self[key].itertext()).split())

    def rows(self, key):
        return [["".join(cell.itertext()).strip() for cell in row] for row in self[key].iter("tr")][1:]

    def marks(self, key, kind):
        """The points of each path of that kind, in pixels."""
        paths = (path for path in self[key].iter("path") if path.get("class").split()[0] == kind)
        return [np.array(re.findall(r"[ML]([\d.]+) ([\d.]+)", path.get("d")), float) for path in paths]

    def plotted(self, key, kind):
        """As `marks`, but read off the axes as a person would."""
        texts = [text for text in self[key].iter("text") if re.fullmatch(r"-?[\d.]+", text.text)]
        scales = [
            np.polyfit(*np.array([(t.get(name), t.text) for t in texts if ("dy" in t.attrib) == is_y], float).T, 1)
            for name, is_y in (("x", False), ("y", True))
        ]
        return [[np.polyval(*pair) for pair in zip(scales, points.T, strict=True)] for points in self.marks(key, kind)]


def trained(request, run=edgewise.train, train_config=None, **overrides):
    quick = {"epochs": 5} | ({} if request["task"] == "pretrain" else {"baselines": False})
    config = {"report": True} | quick | (train_config or {})
    return Page(run(request, train_config=config, resources={"runner": "local"}, progress=False, **overrides))
