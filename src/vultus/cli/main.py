"""The entry point: every way of ending becomes the documented exit code."""

import gc
import importlib
import io
import os
import pkgutil
import sys
import traceback

import typer

from vultus.cli import commands
from vultus.cli.app import Exit, app
from vultus.cli.present import say
from vultus.errors import Error


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    if "" in arguments:
        # As a path it would mean the working folder, and everyone pictured there.
        say(f"vultus: argument {arguments.index('') + 1} is empty; is a shell variable unset?")
        return Exit.UNUSABLE
    try:
        for module in pkgutil.iter_modules(commands.__path__):
            importlib.import_module(f"{commands.__name__}.{module.name}")
        return int(app(arguments or ["--help"], prog_name="vultus", standalone_mode=False) or 0)
    except typer.TyperException as error:
        say(f"vultus: {error.format_message()}")
        return Exit.UNUSABLE
    except (KeyboardInterrupt, typer.Abort):
        return Exit.INTERRUPTED
    except SystemExit:
        # Typer exits with 1 when the output's reader has gone, which would read as "no match".
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.UNUSABLE
    except (Error, OSError) as error:
        say(f"vultus: {error}")
        return Exit.UNUSABLE
    except Exception:
        traceback.print_exc()
        say("vultus: this is a bug in vultus; please report it with the lines above")
        return Exit.BUG


def main() -> None:
    # Collecting cycles among the libraries' many objects would take a tenth of a short command.
    gc.set_threshold(100_000)
    # Photos are read side by side already; OpenCV's own threads would only wait for each other.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # After each small product, OpenBLAS's threads would otherwise spin on cores that have work to do.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    code = run(sys.argv[1:])
    # Spares the interpreter a last collection of everything.
    gc.freeze()
    sys.exit(code)
