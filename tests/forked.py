"""Run the command line in a process of its own, forked from one that has done the imports already."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "liftls.cli.checking",
        "liftls.cli.fixing",
        "liftls.session.operations",
        "liftls.verify.smt.solver",
        "networkx",
    ]
)


def liftls(root, arguments, timeout):
    arguments = list(map(os.fspath, arguments))
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("out", "err")]
        process = _CONTEXT.Process(target=_main, args=(root, arguments, dict(os.environ), streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(stream.read_text() for stream in streams)
        )


def _main(root, arguments, environment, streams):
    from liftls.cli import main

    multiprocessing.set_start_method(None, force=True)
    os.chdir(root)
    os.environ.clear()
    os.environ.update(environment)
    for stream, file in zip((sys.stdout, sys.stderr), streams, strict=True):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), stream.fileno())
    main(arguments, "liftls")
