from typer.main import get_command
from typer.testing import CliRunner

from taxotune.cli.main import app


def test_no_flag_seems_to_take_a_value():
    for command in [[], *([name] for name in get_command(app).commands)]:
        shown = CliRunner().invoke(app, [*command, "--help"]).output
        assert "--help" in shown and "<bool>" not in shown
