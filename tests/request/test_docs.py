import re
from pathlib import Path

import pytest

from docs import write_reference

ROOT = Path(__file__).parents[2]


def test_the_reference_is_up_to_date():
    assert write_reference.PAGE.read_text(encoding="utf-8") == write_reference.render(), "Run docs/write_reference.py"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
