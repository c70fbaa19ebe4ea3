"""Packs the source of the whole project, which lies outside this folder."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version, build_data):
        # An unpacked source archive has its own copy.
        home = Path(self.root) if Path(self.root, "PKG-INFO").exists() else Path(self.root).parent
        build_data["force_include"][str(home / "taxotune")] = "taxotune"
