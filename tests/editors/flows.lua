-- What a user does in the example project. Each flow runs in a Neovim of its own.
local flows = {}

local TYPED = "def calculate_discount(price: float, discount_rate: float) -> float:"

local function has(text, part)
  assert(text:find(part, 1, true), ("%q is not in %q"):format(part, text))
end

local function listed(user, count)
  user.await(count .. " quickfix entries", function()
    return #vim.fn.getqflist() == count
  end)
end

function flows.squiggle_hover_and_quick_fix(user)
  vim.cmd.edit("shop/orders.py")
  vim.cmd([[%s/return db.execute(query)/return "é😀" and db.execute(query)/ | set fileformat=dos | write]])
  user.has_diagnostics(3)
  user.goes_to("db.execute(query)")
  user.await("the underline", function()
    local one = vim.diagnostic.get(0, { lnum = 12 })[1]
    return one and vim.fn.getline(13):sub(one.col + 1, one.end_col) == "db.execute(query)"
  end)

  user.presses("K")
  user.await("the hover", function()
    return vim.b.lsp_floating_preview ~= nil
  end)
  local hover = user.text(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview))
  assert(hover:match("CWE%-89.*`customer` is a parameter.*splices it into text.*runs it as SQL"), hover)

  user.answers("Parameterise")
  user.presses("gra")
  user.sees('"é😀" and db.execute(query, (customer,))')
  vim.cmd.write()
  user.has_diagnostics(2)
  vim.cmd("Liftls session")
  user.sees("fill security_critical_")
end

function flows.typed_precondition_bulk_accept_and_session(user)
  vim.cmd.edit("shop/pricing.py")
  user.has_diagnostics(3)
  user.goes_to("calculate_discount")
  user.answers("Write your own", "add_preconditions", "prise > 0", "0 <= discount_rate <= 1")
  user.presses("gra")
  user.is_told("Filled 1 hole.")
  has(user.prompts[2], "did you mean `price`?")
  has(user.text(), "if not (0 <= discount_rate <= 1):")

  local code = vim.api.nvim_get_current_buf()
  vim.cmd("let &undolevels = &undolevels") -- Ends the undo step, as waiting for a key does.
  vim.cmd("Liftls holes")
  listed(user, 6)
  vim.cmd("copen | 1,3Liftls accept")
  user.sees("+" .. TYPED)
  user.presses("<CR>")
  user.is_told("Filled 3 holes.")
  listed(user, 3)
  vim.cmd("cclose | undo")
  has(user.text(code), "def calculate_discount(price, discount_rate):")
  has(user.text(code), "if not (0 <= discount_rate <= 1):")
  vim.cmd("redo | write")

  user.goes_to("calculate_discount")
  vim.cmd("Liftls session")
  user.sees("fill type_price = float")
  has(user.text(), "Requires: `0 <= discount_rate <= 1`")
  user.goes_to("`clarify_intent`")
  user.answers("Write your own", "Reduce a price by a fraction.")
  user.presses("<CR>")
  user.sees("Intent: Reduce a price by a fraction.")
  user.presses("q")
  vim.cmd.write()

  local subject = "shop/pricing.py::calculate_discount"
  vim.fn.system({
    "liftls",
    "session",
    "fill",
    subject,
    "add_postconditions",
    "result != price or price == 0 or discount_rate < 1",
  })
  user.goes_to("calculate_discount")
  vim.cmd("Liftls generate")
  user.sees("+    post: __return__ != price or")
  user.presses("<CR>")
  user.sees("\n    post: __return__ != price or")
  user.answers("Enough for now.")
  vim.cmd("Liftls finalize")
  user.is_told("is final")
  vim.cmd("Liftls undo")
  user.is_told("Took back: finalize")
end

function flows.scan_reject_and_next(user)
  vim.cmd.edit("shop/orders.py")
  user.has_diagnostics(3)
  vim.cmd("Liftls scan")
  listed(user, 9)
  user.answers("Old code.")
  vim.cmd("copen | 3,5Liftls reject")
  user.is_told("Rejected 3 holes.")
  listed(user, 6)
  vim.cmd("cclose")
  user.has_diagnostics(2)
  vim.cmd("Liftls unreject")
  user.has_diagnostics(3)

  user.answers("Parameterise")
  user.goes_to("import json")
  vim.cmd("Liftls next")
  user.sees("(customer,)")
  assert(vim.fn.line(".") == 13, "the cursor is not on the hole")

  vim.fn.writefile({ 'select = ["documentation"]' }, "pyproject.toml", "a")
  user.has_diagnostics(0)
end

function flows.the_list_and_the_page_follow_fills_and_saves(user)
  vim.cmd.edit("shop/orders.py")
  user.has_diagnostics(3)
  local code = vim.api.nvim_get_current_win()
  user.goes_to("db.execute(query)")
  vim.cmd("Liftls session")
  user.sees("security_critical_")
  local page = vim.api.nvim_get_current_buf()
  vim.api.nvim_set_current_win(code)
  vim.cmd("Liftls holes")
  listed(user, 3)
  vim.api.nvim_set_current_win(code)
  user.answers("Parameterise")
  user.presses("gra")
  listed(user, 2)
  user.await("the fill on the page", function()
    return user.text(page):find("fill security_critical_", 1, true) ~= nil
  end)
  vim.fn.append("$", { "def more():", "    print(1)" })
  vim.cmd.write()
  listed(user, 3)
end

function flows.unreject_leaves_a_later_fill(user)
  vim.cmd.edit("shop/pricing.py")
  user.has_diagnostics(3)
  user.goes_to("calculate_discount")
  user.answers("Not now.")
  vim.cmd("Liftls reject type_price")
  user.is_told("Rejected 1 hole.")
  user.answers("discount_rate: float")
  vim.cmd("Liftls fill type_discount_rate")
  user.is_told("Filled 1 hole.")
  vim.cmd("Liftls unreject")
  user.is_told("Took back the rejection of 1 hole.")
  vim.cmd("Liftls generate")
  user.is_told("already says all")
  user.answers("price: float")
  vim.cmd("Liftls fill type_price")
  user.sees("(price: float, discount_rate: float)")
end

function flows.bulk_accept_skips_bad_files_and_is_all_or_nothing(user)
  for _, name in ipairs({ "gone", "hidden", "swapped" }) do
    vim.fn.writefile({ ("def %s():"):format(name), "    print(1)" }, name .. ".py")
  end
  vim.o.swapfile, vim.o.updatecount, vim.o.directory = true, 200, "."
  vim.fn.writefile({ "stale" }, ".swapped.py.swp")
  vim.cmd.edit("shop/pricing.py")
  user.has_diagnostics(3)
  local code = vim.api.nvim_get_current_buf()
  vim.cmd("Liftls scan")
  listed(user, 12)
  vim.fn.delete("gone.py")

  vim.cmd("copen | Liftls accept")
  user.sees("Skipped: gone.py is left out")
  has(user.text(), "swapped.py is left out. The file has a swap file")
  vim.bo[code].modifiable = false
  user.presses("<CR>")
  user.is_told("shop/pricing.py is not modifiable")
  assert(#vim.fn.getbufinfo({ bufmodified = 1 }) == 0, "the edit was half applied")

  vim.bo[code].modifiable = true
  vim.cmd("copen | Liftls accept")
  user.sees("+" .. TYPED)
  user.presses("<CR>")
  user.is_told("Unsaved in hidden buffers: hidden.py, shop/orders.py;")
  has(user.text(code), TYPED)
end

local function has_error(user, is_wanted)
  user.await(is_wanted and "an error" or "end to the error", function()
    return (#vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }) > 0) == is_wanted
  end)
end

function flows.an_injection_is_underlined_whenever_it_comes_back(user)
  local function fix()
    vim.cmd("let &undolevels = &undolevels")
    user.goes_to("db.execute(query")
    user.answers("Parameterise")
    user.presses("gra")
    has_error(user, false)
  end
  local flawed = {
    "def find(db, name: str) -> None:",
    "    query = f\"SELECT 1 FROM t WHERE a = '{name}'\"",
    "    db.execute(query)",
  }
  vim.fn.writefile(flawed, "find.py")
  vim.cmd.edit("find.py")
  has_error(user, true)
  local code = vim.api.nvim_get_current_win()
  fix()
  vim.cmd("Liftls session")
  user.sees("fill security_critical_")
  local page = vim.api.nvim_get_current_buf()
  vim.api.nvim_set_current_win(code)
  vim.wait(2500) -- The server looks at the sessions and the disk every two seconds.
  vim.cmd.undo()
  has_error(user, true)
  user.await("the undone fill on the page", function()
    return user.text(page):find("reopen security_critical_", 1, true) ~= nil
  end)
  vim.cmd.redo()
  has_error(user, false)
  vim.cmd("edit!")
  has_error(user, true)

  fix()
  vim.cmd("write | undo")
  has_error(user, true)
  vim.cmd.redo()
  has_error(user, false)
  vim.fn.writefile(flawed, "find.py")
  vim.cmd("set autoread | checktime")
  has_error(user, true)

  vim.cmd("Liftls holes")
  listed(user, 2)
  vim.api.nvim_set_current_win(code)
  fix()
  listed(user, 1)
  vim.cmd("bdelete!")
  listed(user, 2)
end

function flows.a_finalized_function_shows_its_new_holes(user)
  local half =
    { "def half(n: int) -> int:", '    """post: __return__ < n"""', "    assert n > 0", "    return n // 2" }
  vim.fn.writefile(half, "half.py")
  vim.cmd.edit("half.py")
  local code = vim.api.nvim_get_current_buf()
  user.await("the server", function()
    return #vim.lsp.get_clients({ bufnr = code }) > 0
  end)
  user.answers("Enough.")
  vim.cmd("Liftls finalize")
  user.is_told("is final")
  vim.cmd("Liftls session")
  user.sees("0 open holes")
  vim.api.nvim_buf_set_lines(code, 3, 4, true, { "    return n // 2 + 1" })
  user.sees("1 open hole")
  has(user.text(), "half(1)")
  vim.api.nvim_buf_set_lines(
    code,
    3,
    4,
    true,
    { "    import os", "    os.system('ls ' + input())", "    return n // 2" }
  )
  user.sees("security_critical_")
  user.answers("security_critical_", "Reject", "A demonstration.")
  vim.cmd("Liftls fill")
  user.is_told("Rejected 1 hole.")
end

function flows.accept_takes_only_sure_fills_unless_one_is_picked(user)
  vim.fn.writefile({
    "def greet(name: str):",
    "    print(name)",
    "def scale(size, factor=2) -> None:",
    "    print(size * factor)",
    "def share(total: int, people: int) -> float:",
    "    return total / people",
  }, "mixed.py")
  vim.cmd.edit("mixed.py")
  user.has_diagnostics(3)
  vim.cmd("Liftls accept")
  user.sees("# greet: Annotate the result `-> None` (99%, safe)")
  assert(user.text():match("# scale: Annotate `factor: float` %(%d+%%, unsafe[^\n]*\n#     %a"), user.text())
  has(user.text(), "Left out 1 hole whose best fill has a confidence below 80%")
  has(user.text(), "Left out 1 hole whose fill may make working calls raise")
  user.presses("<CR>")
  user.is_told("Filled 2 holes. Left out 1 hole")
  has(user.text(), "def scale(size, factor: float = 2)")

  vim.cmd("Liftls accept missing-parameter-type")
  user.is_told("Nothing was filled. Left out 1 hole whose best fill")
  vim.cmd("Liftls accept missing-precondition")
  user.sees("+        raise ValueError")
  user.presses("<CR>")
  user.is_told("Filled 1 hole.")
  vim.cmd("Liftls holes")
  listed(user, 1)
  vim.cmd("copen | 1Liftls accept")
  user.sees("+def scale(size: ")
  user.presses("<CR>")
  user.is_told("Filled 1 hole.")
end

function flows.a_buffer_is_attached_once_it_has_a_name(user)
  vim.bo.filetype = "python"
  vim.fn.setline(1, { "import os, sys", "os.system('ls ' + sys.argv[1])" })
  vim.cmd.write("new.py")
  user.has_diagnostics(1)
  vim.cmd("2Liftls reject")
  user.is_told("Only a hole in a function can be rejected")
end

function flows.verify_generate_tests_trace_and_cancel(user)
  local half =
    { "def half(n: int) -> int:", '    """post: __return__ < n"""', "    assert n >= 0", "    return n // 2" }
  vim.fn.writefile(half, "half.py")
  vim.cmd.edit("half.py")
  user.has_diagnostics(1)
  has(vim.diagnostic.get(0)[1].message, "half(0)")
  vim.cmd("Liftls verify")
  user.is_told("Refuted: `__return__ < n`")
  vim.cmd("%s/n >= 0/n > 0/ | write")
  user.has_diagnostics(0)
  vim.cmd("Liftls session")
  user.sees("Proved: `__return__ < n`")
  user.presses("q")

  vim.cmd("Liftls tests")
  user.is_told("Wrote test_half_half_spec.py.")
  has(user.text(), "assert result < n")
  vim.cmd("close | Liftls trace --disable-plugin-autoload")
  user.is_told("2 tests")

  vim.fn.writefile({ "import time", "open('started', 'w').close()", "time.sleep(170)" }, "conftest.py")
  vim.cmd("Liftls trace --disable-plugin-autoload")
  user.await("the tests and their progress", function()
    return vim.fn.filereadable("started") == 1 and vim.lsp.status():find("Tracing the tests")
  end)
  vim.cmd("Liftls cancel")
  user.is_told("Cancelled.")
  vim.fn.writefile({ "raise SystemError('no luck')" }, "conftest.py")
  vim.cmd("Liftls trace --disable-plugin-autoload")
  user.await("pytest's output", function()
    return user.text(vim.fn.winbufnr(2) > 0 and vim.fn.winbufnr(2) or 0):find("no luck")
  end)
end

function flows.investigate_ask_survey_and_the_project(user)
  local code = { "def mean(xs):", "    return sum(xs) / len(xs)", "", "mean([1])", "mean((1.5, 2.5))" }
  vim.fn.writefile(code, "sums.py")
  vim.cmd("edit sums.py")
  user.has_diagnostics(1)
  user.goes_to("mean")
  user.answers("Investigate...", "type_xs")
  vim.lsp.buf.code_action()
  user.is_told("Found: `Sequence[float]` is confirmed")
  has(user.text(), "`sums.py:5`")
  has(vim.api.nvim_buf_get_name(0), "FINDINGS.md")
  vim.cmd.close()
  user.answers("as investigated")
  vim.cmd("Liftls fill type_xs")
  user.sees("def mean(xs: Sequence[float]):")

  vim.cmd("Liftls ask Why does mean fail?")
  user.is_told("none is configured")
  local settings = vim.env.XDG_CONFIG_HOME .. "/liftls"
  vim.fn.mkdir(settings, "p")
  vim.fn.writefile(
    { "[investigate]", "agent = 'echo [[LIFTLS:FOUND:at sums.py:2]]'" },
    settings .. "/settings.toml"
  )
  vim.cmd("Liftls ask")
  user.is_told("Found: at sums.py:2")
  user.sees("`sums.py:2` exists")

  vim.cmd("Liftls survey")
  user.is_told("Surveyed")
  has(user.text(), "Key findings")
  vim.cmd("Liftls project")
  user.sees("R1_target_architecture")
end

function flows.help_health_completion_and_a_crash(user)
  assert(vim.deep_equal(vim.fn.getcompletion("Liftls s", "cmdline"), { "scan", "session", "survey" }))
  for _, name in ipairs(vim.fn.getcompletion("Liftls ", "cmdline")) do
    vim.cmd.help(":Liftls-" .. name)
    has(vim.fn.getline("."), "*:Liftls-" .. name .. "*")
  end
  vim.cmd("helpclose | edit shop/orders.py")
  user.has_diagnostics(3)
  vim.cmd("checkhealth liftls")
  user.sees("A server is running")
  has(user.text(), "liftls 0.")
  vim.cmd("bwipeout")

  vim.uv.kill(vim.api.nvim_get_proc_children(vim.uv.os_getpid())[1], "sigkill")
  user.is_told("stopped unexpectedly")
  user.has_diagnostics(0)
  assert(#user.messages == 0, vim.inspect(user.messages))
  vim.cmd("Liftls restart")
  user.has_diagnostics(3)
end

function flows.a_missing_server(user)
  vim.cmd("edit shop/orders.py | edit shop/pricing.py")
  user.is_told("The server was not found; run `make install`")
  assert(#user.messages == 0, vim.inspect(user.messages))
  vim.cmd("checkhealth liftls")
  user.sees("ERROR")
end

return flows
