"""Doxygen's reference describes every call."""

import re
from xml.etree import ElementTree

from toolchain import ROOT, run, tool


def test_each_call_is_described(tmp_path):
    settings = (ROOT / "docs/Doxyfile").read_text() + f"OUTPUT_DIRECTORY = {tmp_path}\n"
    run(tool("doxygen"), "-", input=settings, cwd=ROOT)
    described = {member.findtext("name") for page in tmp_path.glob("xml/*_8h.xml")
                 for member in ElementTree.parse(page).iter("memberdef")
                 if "".join(member.find("briefdescription").itertext()).strip()}
    declared = {name for header in (ROOT / "include").rglob("*.h")
                for name in re.findall(r"^SM_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE)}
    assert len(declared) > 100 and not declared - described
    assert "sm_scan" in (tmp_path / "html/index.html").read_text()
