"""The Python blocks of a page, as one script. A comment after a print says what it prints."""

import re


def script_and_output(page):
    script = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    return script, re.findall(r"^ *print\(.*?\)  # (.*)$", script, re.MULTILINE)
