"""Ends the run with one line of totals."""
import pytest


def pytest_unconfigure(config: pytest.Config) -> None:
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
