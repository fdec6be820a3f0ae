"""Runs the shell and Python examples of the README and the docs, in order, in one folder."""

import re
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.models.registry import SCORERS

ROOT = Path(cli.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(<!-- not run.*-->\n)?```(sh|python)\n((?s:.*?))```")


class Shell:
    def __init__(self, stack):
        self.stack, self.server, self.output = stack, None, ""

    def run(self, text):
        for line in re.findall(r"(?:'[^']*'|\\\n|[^\n])+", text):
            words = shlex.split(line.replace("\\\n", " "), comments=True)
            if words[:2] == ["kbzoo", "serve"]:
                self.server = self.stack.enter_context(kbzoo.Server(words[2], port=0))
            elif words[0] == "curl":
                url = words[1].replace("localhost:8501", "/".join(self.server.url.split("/")[:3]))
                response = httpx.post(url, content=words[3], trust_env=False)
                assert response.status_code == 200, response.text
                assert "false" not in response.text, response.text
            else:
                assert words[0] == "kbzoo", line
                result = CliRunner().invoke(cli.main, words[1:], catch_exceptions=False)
                assert result.exit_code in ((0, 3) if "--if-better" in words else (0,)), (line, result.output)
                self.output += result.stdout


@pytest.mark.parametrize(
    "pages", [PAGES[:1], pytest.param(PAGES, marks=pytest.mark.slow)], ids=["README", "all"]
)
def test_the_examples_run(pages, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "corpus", tmp_path / "corpus")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(SCORERS, "gated", None)  # so that the example's registration is undone
    for page in pages:
        with ExitStack() as stack:
            shell, names = Shell(stack), {"__name__": "example"}
            for skipped, language, text in EXAMPLE.findall(page.read_text("utf-8")):
                if not skipped and language == "sh":
                    shell.run(text)
                elif not skipped:
                    exec(compile(text, page.name, "exec"), names)
        if page.name == "README.md":
            assert '"Marie Curie was born in Warsaw." (marie-curie)' in shell.output


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )
