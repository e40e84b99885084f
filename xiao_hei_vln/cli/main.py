"""Command-line entry points. Subcommands import slow modules lazily, to keep `--help` fast."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from xiao_hei_vln import __version__
from xiao_hei_vln.cli import (
    compare,
    demo,
    edit,
    evaluate,
    export,
    inspect,
    mcp,
    node,
    prepare,
    query,
    replay,
    show,
    survey,
)
from xiao_hei_vln.errors import UserError

SUBCOMMANDS = {"demo": demo, "replay": replay, "node": node, "show": show, "query": query}
SUBCOMMANDS |= {
    "eval": evaluate,
    "compare": compare,
    "inspect": inspect,
    "survey": survey,
    "prepare": prepare,
    "edit": edit,
    "export": export,
    "mcp": mcp,
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise UserError instead of printing the usage and exiting."""
        raise UserError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the subcommand in `argv` (default: `sys.argv[1:]`) and return the exit status.

    The status is 0 on success, 2 for a user's error, 130 on interrupt and 141 on a broken pipe.
    """
    parser = _ArgumentParser(prog="xiao-hei", description="Camera and lidar in, scene graph out.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, module in SUBCOMMANDS.items():
        module.add_arguments(
            subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    tokens = list(sys.argv[1:] if argv is None else argv)
    has_ros_args = tokens[:1] in (["node"], ["show"]) and "--ros-args" in tokens
    ros_args_index = tokens.index("--ros-args") if has_ros_args else len(tokens)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("xiao_hei_vln").setLevel(logging.INFO)
    try:
        arguments = parser.parse_args(
            tokens[:ros_args_index], argparse.Namespace(ros_args=tokens[ros_args_index:])
        )
        SUBCOMMANDS[arguments.verb].run(arguments)
        sys.stdout.flush()
    except UserError as error:
        print("xiao-hei:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # for example, when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except PermissionError as error:
        print(f"xiao-hei: cannot access {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    return 0


def perception_node() -> int:
    """Run the `node` subcommand and return its exit status. The entry point for `ros2 run`."""
    return main(["node", *sys.argv[1:]])
