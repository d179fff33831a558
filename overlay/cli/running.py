"""`run`: a mount for the life of one command."""

import os
import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from .common import config_option, fail

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


@click.command(context_settings={"allow_interspersed_args": False})
@config_option
@click.option("--ephemeral", is_flag=True, help="Keep work/, the archive and the cache only until the command ends.")
@click.argument("command", nargs=-1, required=True)
def run(config: Path, ephemeral: bool, command: tuple[str, ...]) -> None:
    """Run COMMAND with the tree mounted at $CTXFS, and without the sources' credentials.

    \b
    ctxfs run -- claude
    ctxfs run --ephemeral -- sh -c 'cat $CTXFS/README.md'
    """
    import tempfile

    from overlay.config import STORES_VARIABLE, BadConfig, load_config
    from overlay.fuse import daemon, mounts

    passed_on = {number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN}  # As by `nohup`.
    for number in passed_on:  # Until the command runs, a signal must still unmount.
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        with ExitStack() as cleanup:
            if ephemeral:
                os.environ[STORES_VARIABLE] = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ctxfs-stores-"))
            withheld = load_config(config).credential_variables
            directory = mounts.canonical(Path(tempfile.mkdtemp(prefix="ctxfs-")))
            cleanup.callback(_remove_if_unmounted, directory)
            process = daemon.run_in_background(daemon.Request(str(directory), str(config), [], False, os.getpid()))
            cleanup.callback(daemon.stop, process, directory)
            environment = {name: value for name, value in os.environ.items() if name not in withheld}
            environment |= {"CTXFS": str(directory), "CTXFS_CONFIG": str(config.resolve())}
            status = _wait_for(command, environment, passed_on)
    except (BadConfig, mounts.MountError) as error:
        fail(error)
    sys.exit(status)


def _wait_for(command: tuple[str, ...], environment: Mapping[str, str], passed_on: set[signal.Signals]) -> int:
    """The exit status, as a shell would give it."""
    watched = {*passed_on, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    try:
        child = os.posix_spawnp(command[0], command, environment, setsigmask=[], setsigdef=_IGNORED_BY_PYTHON)
    except OSError as error:
        click.echo(f"Cannot run {command[0]}: {error.strerror}.", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        received = signal.sigwaitinfo(watched)
        is_from_keyboard = received.si_signo in (signal.SIGINT, signal.SIGQUIT) and not received.si_pid
        if received.si_signo != signal.SIGCHLD and not is_from_keyboard:  # A terminal signals the command itself.
            os.kill(child, received.si_signo)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _remove_if_unmounted(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
