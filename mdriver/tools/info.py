"""mdriver info"""

import contextlib

import click

from mdriver import __version__
from mdriver.errors import MdriverError, size_text


@click.command()
def command() -> int:
    """Show each back end's devices, or what it lacks."""
    from mdriver.harness.tuning_db import TuningDatabase
    from mdriver.runtime import backends
    from mdriver.runtime.compiler import cache_folder

    click.echo(f"mdriver {__version__}")
    for name in backends.NAMES:
        try:
            devices = backends.devices(name)
            with contextlib.closing(backends.open_device(name, 0, threads=1)) as first:
                click.echo(f"{name}: {first.info.runtime}, kernels compiled by {first.compiler.version}")
        except MdriverError as error:
            click.echo(f"{name}: unavailable: {error}")
            continue
        for device in devices:
            sizes = f"{device.compute_units} compute units, wave {device.wave}, {size_text(device.memory_bytes)}"
            click.echo(f"  {device.index}: {device.name} ({device.arch}), {sizes}")
    try:
        default = backends.default_backend()
    except MdriverError as error:
        default = f"none: {error}"
    click.echo(f"back end when none is named: {default}")
    click.echo(f"kernel cache: {cache_folder() or 'none; set MDRIVER_CACHE_DIR'}")
    click.echo(f"tuning database: {TuningDatabase().path or 'none; set MDRIVER_TUNING_DB'}")
    return 0
