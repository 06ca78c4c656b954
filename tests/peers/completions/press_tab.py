"""usage: press_tab.py SHELL PREFIX < LINES

Types each line and a Tab into a real shell that finds its completions under PREFIX, and prints a line for each: the
text, ' => ', and what the line has become. For a line that ends in ?, it prints the shell's list of matches instead.
"""
import fcntl
import os
import pty
import re
import struct
import sys
import termios

SETUP = {
    "bash": """XDG_DATA_DIRS={prefix}/share; source /usr/share/bash-completion/bash_completion
bind 'set completion-query-items 0'; bind 'set page-completions off'; bind 'set completion-display-width 0'
bind '"\\C-l": possible-completions'; show() {{ echo "<$READLINE_LINE>" END$((1 + 1)); READLINE_LINE=; }}
bind -x '"\\C-t": show'; PS1=
""",
    "zsh": """fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -uD
bindkey -e; PS1= LISTMAX=999
zstyle ':completion:*' verbose no; unsetopt always_last_prompt; bindkey '^L' list-choices
show() {{ print -r -- "<$BUFFER>" END$((1 + 1)); BUFFER=; }}; zle -N show; bindkey '^T' show
""",
}


def type_keys(terminal: int, keys: str) -> str:
    os.write(terminal, keys.encode())
    seen = b""
    while b"END2" not in seen:
        seen += os.read(terminal, 65536)
    return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|[\a\0]", "", seen.decode())


def main() -> None:
    shell, prefix = sys.argv[1:]
    with open(f"{shell}rc" if shell == "bash" else ".zshrc", "w", encoding="utf-8") as file:
        # Keys typed before the line editor has the terminal would be taken by the kernel's.
        file.write("stty -icanon -iexten -echo\n" * (shell == "zsh"))
        file.write(SETUP[shell].format(prefix=prefix) + "echo END2\n")
    child, terminal = pty.fork()
    if child == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 500, 200, 0, 0))
        environment = {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "TERM": "vt100"}
        os.execvpe(shell, [shell, "--rcfile", "bashrc", "-i"] if shell == "bash" else [shell, "-di"], environment)
    type_keys(terminal, "")
    for line in sys.stdin.read().splitlines():
        if line.endswith("?"):
            rows = type_keys(terminal, line[:-1] + "\x0c\x14").split("\n")[1:-1]
            print(line, "=>", *sorted({word for row in rows if line[:-1] not in row for word in row.split()}))
        else:
            print(line, "=>", re.findall(r"<(.*)> END2", type_keys(terminal, line + "\t\x14"))[0].rstrip(" ,"))
    os.close(terminal)
    os.waitpid(child, 0)


main()
