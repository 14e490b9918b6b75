"""The command line: arguments in, one library call, results out.

The library is imported only once a command runs, so that --help does not wait for JAX.
"""

import pkgutil
import sys
import warnings

import tyro

from jaxpoison import __version__
from jaxpoison._utils.errors import InputError, require_seed
from jaxpoison.cli.options import Attack, Audit, Cluster, Reproduce, Scan

COMMANDS = {
    Attack: "runner:run",
    Audit: "commands:run_audit",
    Scan: "commands:run_scan",
    Reproduce: "commands:run_reproduce",
}


def parse(argv: list[str]) -> Attack | Audit | Scan | Reproduce:
    return tyro.extras.subcommand_cli_from_dict(
        {kind.__name__.lower(): kind for kind in COMMANDS},
        prog="jaxpoison",
        description="Audit graph models and data that you are entitled to test.",
        args=argv,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
    )


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(f"jaxpoison {__version__}")
        return
    args = parse(argv)
    warnings.filterwarnings("ignore", "the poison is empty")  # the summary says so
    from jaxpoison._utils.compiled import kept_on_disk
    from jaxpoison.cli.cluster import started

    with kept_on_disk(), started(getattr(args, "cluster", Cluster())):
        try:
            require_seed(getattr(args, "seed", 0))
            pkgutil.resolve_name(f"{__name__}.{COMMANDS[type(args)]}")(args)
        except (InputError, OSError, FloatingPointError, MemoryError) as error:
            sys.exit(f"jaxpoison: error: {error}")
        except KeyboardInterrupt:
            print("jaxpoison: interrupted; repeat the command to resume", file=sys.stderr)
            sys.exit(130)
