from taxotune.cli.main import run

run()
