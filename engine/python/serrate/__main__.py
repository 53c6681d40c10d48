"""The program `serrate`, with the libraries and plugins of this Python environment."""

import os
import signal
import sys
from pathlib import Path

from serrate import _backends


def main() -> None:
    plugins = [given] if (given := os.environ.get("SERRATE_PLUGIN_PATH")) else []
    for plugin in _backends.packaged_plugins():
        if plugin.usable:
            plugins.append(plugin.path)
        else:
            print(f"serrate: leaving out backend {plugin.name!r}: {plugin.detail}", file=sys.stderr)
    environment = os.environ | ({"SERRATE_PLUGIN_PATH": os.pathsep.join(plugins)} if plugins else {})
    program = Path(__file__).parent / "bin" / "serrate"
    # Python ignores these two, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [str(program), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
