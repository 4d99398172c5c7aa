"""An editor in a terminal, through a tmux server of its own."""

import io
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

COLUMNS, LINES = 118, 34
PAGE = """<meta charset="utf-8"><body style="margin: 0; color: {foreground}; background: {background}">
<pre style="margin: 0; font: 16px/19px 'DejaVu Sans Mono', monospace">{code}</pre>"""


class Terminal:
    def __init__(self, tmux, command, folder, environment):
        self._home = tempfile.TemporaryDirectory()
        self._tmux = [tmux, "-u", "-f", os.devnull, "-S", f"{self._home.name}/socket"]
        size = ["-x", str(COLUMNS), "-y", str(LINES)]
        start = [*self._tmux, "new-session", "-d", *size, shlex.join(map(str, command))]
        subprocess.run(start, cwd=folder, env=environment | {"COLORTERM": "truecolor"}, check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run("kill-server")
        self._home.cleanup()

    def _run(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True).stdout

    def press(self, *keys):
        for key in keys:
            self._run("send-keys", key)
            time.sleep(0.1)  # Escape and the key after it would be read as one.

    def type(self, text):
        self._run("send-keys", "-l", text)

    def sees(self, text):
        for _ in range(600):
            if text in (screen := self._run("capture-pane", "-p")):
                return screen
            time.sleep(0.1)
        raise AssertionError(f"{text!r} is not on the screen:\n{screen}")

    def screenshot(self, name):
        """Only `make screenshots` keeps them."""
        if not (folder := os.environ.get("LIFTLS_SCREENSHOTS")):
            return
        from rich.console import Console
        from rich.terminal_theme import MONOKAI
        from rich.text import Text

        time.sleep(0.5)
        console = Console(record=True, width=COLUMNS, file=io.StringIO(), color_system="truecolor")
        console.print(Text.from_ansi(self._run("capture-pane", "-p", "-e", "-N")), no_wrap=True)
        page = Path(self._home.name, "screen.html")
        page.write_text(console.export_html(theme=MONOKAI, inline_styles=True, code_format=PAGE))
        flags = ["--headless", "--disable-gpu", "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
        flags += [f"--user-data-dir={self._home.name}/browser", f"--window-size=1138,{LINES * 19}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        chromium = os.environ.get("LIFTLS_TEST_CHROMIUM") or shutil.which("chromium")
        command = [chromium, *flags, f"--screenshot={folder}/{name}.png", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
