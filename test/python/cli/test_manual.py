"""The manual names every command and flag, and its links and examples hold."""

import re
from pathlib import Path

import pytest

from agent.cli import COMMANDS, main
from agent.settings.load import load_settings

ROOT = Path(__file__).resolve().parents[3]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
MANUAL = "\n".join(PAGES.values())


@pytest.mark.parametrize("command", [*COMMANDS, "battle start", "battle status", "battle end"])
def test_each_command_and_flag_is_documented(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    flags = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    assert f"mettle {command}" in MANUAL
    assert flags <= set(re.findall(r"--[a-z-]+", MANUAL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_config_in_the_manual_and_the_examples_loads(tmp_path):
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    for text in (*blocks, *(path.read_text() for path in ROOT.glob("examples/*.toml"))):
        path = tmp_path / "battle.toml"
        path.write_text(re.sub(r"0x\.\.\.", lambda blank: f"0x{blank.start():040x}", text))
        load_settings(path)
