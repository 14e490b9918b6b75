"""The command line: arguments in, one library call, results out."""

import dataclasses
import sys
from pathlib import Path
from typing import Literal

import tyro

from jaxpoison import __version__
from jaxpoison.errors import InputError

Method = Literal["nipa", "nipa-wo", "random", "preferential", "fga", "greedy"]


@dataclasses.dataclass(frozen=True)
class Attack:
    """Poison a graph, and compare GCNs trained from scratch with and without the poison."""

    method: tyro.conf.Positional[Method]
    """The attack. nipa-wo is NIPA with random labels."""
    data: tyro.conf.Positional[str] = "synthetic"
    """An .npz file, or one of synthetic, cora_ml, citeseer, cora, pubmed, polblogs."""
    _: dataclasses.KW_ONLY
    out: Path
    """The folder for poisoned.npz and result.json."""
    ratio: float = 0.01
    """Injected nodes as a share of the real ones."""
    seed: int = 0
    """Draws the split (unless the file has one), the attack and the victims."""
    episodes: int | None = None
    """NIPA's training episodes. By default, chosen from the edge budget and the device."""
    features: Literal["copies", "literal"] | None = None
    """Injected features: copies of real rows (the default), or the paper's mean plus noise."""
    paper: bool = False
    """Use the paper's settings. Far slower: every step trains a GCN."""
    overwrite: bool = False
    """Replace a run that --out already holds."""


def _attack(args: Attack) -> None:
    # Imported here so that --help does not wait for JAX.
    from jaxpoison import experiment

    report = experiment.run(**vars(args))
    lost = 100 * (report["clean_accuracy"] - report["poisoned_accuracy"])
    print(f"injected {report['injected_nodes']} nodes and {report['injected_edges']} edges")
    print(f"test accuracy, mean of {len(report['accuracy_by_seed']['clean'])} fresh GCNs:")
    for name in ("clean", "random", "poisoned"):
        print(f"  {name:<9}{report[f'{name}_accuracy']:.4f}")
    print(f"{args.method} costs {lost:.1f} points; wrote {args.out}")


def main(argv: list[str] | None = None) -> None:
    """Audit graph models and data that you are entitled to test."""
    argv = sys.argv[1:] if argv is None else argv
    if argv == ["--version"]:
        print(f"jaxpoison {__version__}")
        return
    args = tyro.extras.subcommand_cli_from_dict(
        {"attack": Attack},
        prog="jaxpoison",
        description=main.__doc__,
        args=argv,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    try:
        _attack(args)
    except (InputError, OSError) as error:
        sys.exit(f"jaxpoison: error: {error}")
    except KeyboardInterrupt:
        print("jaxpoison: interrupted", file=sys.stderr)
        sys.exit(130)
