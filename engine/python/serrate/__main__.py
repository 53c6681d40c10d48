"""The program `serrate`, with the libraries and plugins of this Python environment."""

import os
import signal
import sys
from pathlib import Path

from serrate import _arrow_libraries, _backends


def _search_path(name: str, before: list[str], after: list[str]) -> dict[str, str]:
    entries = [entry for entry in (*before, os.environ.get(name), *after) if entry]
    return {name: os.pathsep.join(entries)} if entries else {}


def main() -> None:
    plugins = []
    for plugin in _backends.packaged_plugins():
        if plugin.usable:
            plugins.append(plugin.path)
        else:
            print(f"serrate: leaving out backend {plugin.name!r}: {plugin.detail}", file=sys.stderr)
    environment = os.environ | _search_path("SERRATE_PLUGIN_PATH", [], plugins)
    environment |= _search_path("LD_LIBRARY_PATH", [str(_arrow_libraries.folder() or "")], [])
    program = Path(__file__).parent / "bin" / "serrate"
    # Python ignores these two, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [str(program), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
