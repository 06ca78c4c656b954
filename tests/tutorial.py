"""usage: tutorial.py PAGE HEADING

Runs the console blocks under a heading of the page in the current folder, and checks that each command prints what the
page shows. Numbers, units of time and the width of spaces may differ, and `...` stands for any lines.
"""
import os
import pathlib
import re
import subprocess
import sys

PAGE_FOLDER = "/tmp/tutorial"


def steps(page: str, heading: str) -> list[tuple[str, str]]:
    """Each command, which goes on while a quote is open, with its output."""
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = "".join(re.findall(r"^```console\n(.*?)^```$", section, re.M | re.S))
    return re.findall(r"^# ((?:[^'\n]|'[^']*')*)\n((?:(?!# ).*\n)*)", blocks, re.M)


def masked(text: str) -> list[str]:
    text = text.replace(os.getcwd(), PAGE_FOLDER)
    text = re.sub(r"\b0x[0-9a-f]+|(?<![\w-])[0-9][0-9.]*([num]?s\b)?", "N", text)
    return [" ".join(line.split()) for line in text.rstrip().splitlines()]


def matches(shown: str, printed: str) -> bool:
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in masked(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in masked(printed))) is not None


def main() -> None:
    found = steps(pathlib.Path(sys.argv[1]).read_text(encoding="utf-8"), sys.argv[2])
    if not found:
        sys.exit("the section has no commands")
    log = pathlib.Path(".printed")
    for command, shown in found:
        # A pipe would be held open by whatever the command leaves in the background.
        with log.open("wb") as output:
            status = subprocess.run(["bash", "-c", command], stdout=output, stderr=output, check=False).returncode
        printed = log.read_text(encoding="utf-8")
        log.unlink()
        print(f"# {command}\n{printed}", end="")
        if not matches(shown, printed):
            sys.exit(f"but the page shows:\n{shown}")
        if status != 0 and "bad configuration" not in shown:
            sys.exit(f"it ended with status {status}")


main()
