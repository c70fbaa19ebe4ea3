from typer.main import get_command
from typer.testing import CliRunner

import taxotune
from taxotune.cli.main import app


def test_no_flag_seems_to_take_a_value():
    for command in [[], *([name] for name in get_command(app).commands)]:
        shown = CliRunner().invoke(app, [*command, "--help"]).output
        assert "--help" in shown and "<bool>" not in shown


def test_each_command_is_in_the_file_that_has_its_function():
    for command in app.registered_commands:
        function = getattr(taxotune, command.callback.__name__)
        assert command.callback.__module__ == function.__module__.replace(".api.", ".cli.")
