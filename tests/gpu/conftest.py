import os


def pytest_runtest_logreport(report):
    """Write each traceback down at once. pytest prints them only at the end, which a killed run never reaches."""
    if report.failed and (path := os.environ.get("BAOD_FAILURES")):
        with open(path, "a", encoding="utf-8") as log:
            log.write(f"{report.nodeid}\n{report.longreprtext}\n\n")
