"""Opens a page in headless Chromium."""

import shutil
import subprocess
import tempfile
from html.parser import HTMLParser

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",
    "--dump-dom",
]


class Page(HTMLParser):
    """What it holds once its scripts have run. A report's policy turns any request into one of `errors`."""

    def __init__(self, path):
        super().__init__()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            command = [CHROMIUM, *FLAGS, f"--user-data-dir={profile}", path.as_uri()]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
        self.errors = [line for line in done.stderr.splitlines() if "CONSOLE" in line]
        self.tags, self.texts = [], []
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag if tag != "canvas" or "width" in dict(attributes) else "blank canvas")

    def handle_data(self, text):
        if self.tags and self.tags[-1] != "script":
            self.texts.append(text)
