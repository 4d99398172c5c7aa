"""The flows of flows.lua in headless Neovim, set up with the README's own snippet."""

import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(params=["nvim", "nvim-oldest"])
def neovim(request, program, environment, shop, tmp_path):
    def drive(setup, flow):
        (init := tmp_path / "init.lua").write_text(setup)
        done = subprocess.run(
            [program(request.param, "nvim"), "--clean", "--headless", "-l", HERE / "user.lua", init, flow],
            cwd=shop,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=170,
        )
        assert (done.returncode, done.stdout) == (0, "done"), done.stderr
        assert "stack traceback" not in done.stderr

    return drive


@pytest.mark.parametrize(
    "flow",
    [
        "squiggle_hover_and_quick_fix",
        "typed_precondition_bulk_accept_and_session",
        "scan_reject_and_next",
        "the_list_and_the_page_follow_fills_and_saves",
        "unreject_leaves_a_later_fill",
        "bulk_accept_skips_bad_files_and_is_all_or_nothing",
        "an_injection_is_underlined_whenever_it_comes_back",
        "a_finalized_function_shows_its_new_holes",
        "accept_takes_only_sure_fills_unless_one_is_picked",
        "a_buffer_is_attached_once_it_has_a_name",
        "verify_generate_tests_trace_and_cancel",
        "investigate_ask_survey_and_the_project",
        "help_health_completion_and_a_crash",
    ],
)
def test_flow(neovim, snippet, flow):
    neovim(snippet("README.md", "lua"), flow)


def test_a_missing_server_gives_one_message(neovim, environment, tmp_path):
    plugin = shutil.copytree(HERE.parents[1] / "editors/nvim", tmp_path / "bare/editors/nvim")
    environment["PATH"] = str(tmp_path)
    neovim(f"vim.opt.runtimepath:append([[{plugin}]]) vim.lsp.enable('liftls')", "a_missing_server")
