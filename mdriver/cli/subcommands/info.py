"""mdriver info"""

import contextlib
from typing import Any

import click

from mdriver import __version__
from mdriver.base.errors import MdriverError, size_text
from mdriver.base.status import exit_code
from mdriver.commands.lib.options import DEVICE_OPTIONS, Options


@click.command(params=list(DEVICE_OPTIONS))
@click.option("--selftest", is_flag=True, help="Check the primitives and the timer on one device, for a bug report.")
def command(selftest: bool, **options: Any) -> int:
    """Show each back end's devices, or what it lacks."""
    click.echo(f"mdriver {__version__}")
    return (_selftest if selftest else _list_devices)(Options(**options))


def _selftest(options: Options) -> int:
    from mdriver.session.selftest import SelfTest

    test = SelfTest(options.device_request)
    for line in test.lines():
        click.echo(line)
    return exit_code(test.statuses)


def _list_devices(options: Options) -> int:
    from mdriver.harness.selection.database import TuningDatabase
    from mdriver.runtime import backends
    from mdriver.runtime.compiler import cache_folder
    from mdriver.runtime.device import DeviceRequest

    for name in backends.NAMES:
        try:
            devices = backends.devices(name)
            folder = options.kernel_dir if name == "hip" else None
            request = DeviceRequest(name, clang=options.clang, kernel_dir=folder)
            with contextlib.closing(backends.open_device(request)) as first:
                click.echo(f"{name}: {first.info.runtime}, kernels compiled by {first.compiler.version}")
        except MdriverError as error:
            click.echo(f"{name}: unavailable: {error}")
            continue
        for device in devices:
            sizes = f"{device.compute_units} compute units, wave {device.wave}, {size_text(device.memory_bytes)}"
            click.echo(f"  {device.index}: {device.name} ({device.arch}), {sizes}")
    click.echo(f"miopen: {_miopen()}")
    try:
        default = backends.default_backend()
    except MdriverError as error:
        default = f"none: {error}"
    click.echo(f"back end when none is named: {default}")
    click.echo(f"kernel cache: {cache_folder() or 'none; set MDRIVER_CACHE_DIR'}")
    click.echo(f"tuning database: {TuningDatabase().path or 'none; set MDRIVER_TUNING_DB'}")
    return 0


def _miopen() -> str:
    from mdriver.providers.miopen.lib.library import load
    from mdriver.runtime.amd.library import loaded_runtimes

    try:
        library = load() if loaded_runtimes() else None
    except MdriverError as error:
        return f"unavailable: {error}"
    return f"MIOpen {library.version_text}, {library.path}" if library else "unavailable: it needs the HIP runtime"
