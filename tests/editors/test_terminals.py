"""Real keys in a real terminal: Neovim with its own prompts, and Helix, which has no plugin."""

import re
import time

from editors.terminal import Terminal
from support import ask, write


def number_of(screen, choice):
    return re.search(rf"(\d+): {choice}", screen)[1]


def test_neovim(program, snippet, environment, shop, tmp_path):
    init = write(tmp_path / "own", {"init.lua": snippet("README.md", "lua")}) / "init.lua"
    looks = "set number termguicolors background=dark winborder=rounded signcolumn=yes nowrap"
    command = [program("nvim", "nvim"), "-n", "-u", init, "--cmd", looks, "shop/orders.py"]
    with Terminal(program("nvim", "tmux"), command, shop, environment) as screen:
        screen.sees("E  13")
        screen.type("]dK")
        screen.sees("runs it as SQL")
        screen.screenshot("neovim-hover")

        screen.type(":edit shop/pricing.py\r")
        screen.sees("H   4")
        screen.type("4G:Liftls fill\r")
        screen.type(number_of(screen.sees("add_usage_examples"), "add_preconditions") + "\r")
        screen.type(number_of(screen.sees("Reject with a reason"), "Write your own") + "\r")
        screen.sees("A condition on the parameters")
        screen.type("prise > 0\r")
        screen.sees("did you mean `price`?")
        screen.press("C-u")
        screen.type("price > 0\r")
        screen.sees("if not (price > 0):")

        screen.press("Escape")
        screen.type(":Liftls holes\r")
        screen.sees("liftls: 6 holes")
        screen.type(":1,3Liftls accept\r")
        screen.sees("Apply 3 fills")
        screen.screenshot("neovim-review")
        screen.press("Enter")
        screen.sees("liftls: 3 holes")
        screen.type(":cclose\ru")
        screen.sees("def calculate_discount(price, discount_rate):")
        screen.sees("if not (price > 0):")
        screen.press("C-r")
        screen.type("4G:Liftls session\r")
        screen.sees("Requires: `price > 0`")
        screen.screenshot("neovim-session")


def test_helix(program, snippet, environment, shop, tmp_path):
    write(tmp_path / "CONFIG", {"helix/languages.toml": snippet("docs/editors.md", "toml")})

    def choose(title):
        screen.press("Space", "a")
        rows = screen.sees(title).split("\n")
        first, wanted = (next(n for n, row in enumerate(rows) if part in row) for part in ("Annotate", title))
        screen.press(*["Down"] * (wanted - first), "Enter")

    command = [program("helix", "hx"), "shop/pricing.py:4:5"]
    with Terminal(program("nvim", "tmux"), command, shop, environment) as screen:
        screen.sees("3 holes: `price` has no type")
        choose("`price: float`")
        screen.sees("def calculate_discount(price: float, discount_rate):")
        screen.type(":goto 4\r")
        choose("Write your own for `add_preconditions`")
        screen.sees("6:10")
        screen.type("iprice > 0")
        screen.press("Escape")
        screen.type(":write\r")
        screen.sees("written")
        screen.type("4Gfu")
        screen.sees("2 holes")
        deadline = time.monotonic() + 30  # A save tells the session after its diagnostics.
        while ask(shop, "session", "list")[0]["revision_count"] < 2 and time.monotonic() < deadline:
            time.sleep(0.2)
    (session,) = ask(shop, "session", "list")
    assert [(revision["hole"], revision["value"]) for revision in session["revisions"]] == [
        ("type_price", "float"),
        ("add_preconditions", "price > 0"),
    ]
