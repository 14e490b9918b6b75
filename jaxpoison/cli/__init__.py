"""The command line: arguments in, one library call, results out.

The library is imported only once a command runs, so that --help does not wait for JAX.
"""

import sys
import warnings
from typing import Any

import tyro

from jaxpoison import __version__, registry
from jaxpoison._utils.errors import InputError, require, require_seed
from jaxpoison.cli.options import Attack, Audit, Cluster, NipaGrid, Reproduce, Scan

OVER_THE_LIMIT = 3  # 1 is an error, and 2 is bad usage


def _settings(args: Attack | Audit | Scan) -> dict[str, Any]:
    given = {name: value for name, value in vars(args).items() if name != "cluster"}
    return given | {"columns": vars(args.columns)}


def _say(text: str) -> None:
    from jaxpoison._utils.hosts import is_leader

    if is_leader():
        print(text)


def _audit(args: Audit) -> None:
    settings = _settings(args)
    limit = settings.pop("max_drop")
    require(limit is None or 0 <= limit <= 100, f"--max-drop is in points, from 0 to 100: {limit}")
    from jaxpoison.cli.audits import run_audit

    audit = run_audit(**settings)
    _say(f"{audit}\n\nwrote {args.out / 'report.html'}")
    if limit is not None and audit.worst_drop > limit:
        print(f"jaxpoison: {audit.worst_drop:.2f} points lost, over {limit:g}", file=sys.stderr)
        sys.exit(OVER_THE_LIMIT)


def _scan(args: Scan) -> None:
    from jaxpoison.cli.audits import run_scan

    print(run_scan(**_settings(args)))


def _reproduce(args: Reproduce) -> None:
    from jaxpoison.reproduce import nipa_paper, rata_paper, run

    paper = nipa_paper.PAPER if isinstance(args.grid, NipaGrid) else rata_paper.PAPER
    print(run.run(paper, **vars(args.grid)))


def _attack(args: Attack) -> None:
    method, entry = args.method, registry.get(registry.Attack, args.method)
    settings, on_facts = _settings(args), entry.data == "facts"
    groups = vars(settings.pop("graph")), vars(settings.pop("knowledge_graph"))
    for name, value in groups[not on_facts].items():
        require(
            value is None or value is False,
            f"--{name.replace('_', '-')} does not apply to {method}",
        )
    for name, value in (
        ("episodes", args.episodes),
        ("policy", args.policy),
        ("batch", args.graph.batch),
    ):
        require(entry.replay or value is None, f"{method} does not learn, so has no {name}")
    given = {name: v for name, v in (settings | groups[on_facts]).items() if v is not None}
    from jaxpoison.cli.runner import run

    _say(f"{run(**given)}; wrote {args.out}")


COMMANDS: dict[type, Any] = {Attack: _attack, Audit: _audit, Scan: _scan, Reproduce: _reproduce}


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

    with kept_on_disk(), started(**vars(getattr(args, "cluster", Cluster()))):
        _run(args)


def _run(args: Attack | Audit | Scan | Reproduce) -> None:
    try:
        require_seed(getattr(args, "seed", 0))
        COMMANDS[type(args)](args)
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        sys.exit(f"jaxpoison: error: {error}")
    except KeyboardInterrupt:
        print("jaxpoison: interrupted; repeat the command to resume", file=sys.stderr)
        sys.exit(130)
