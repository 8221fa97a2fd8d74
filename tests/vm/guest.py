#!/usr/bin/env python3
"""guest FOLDER COMMAND...: runs the command in the virtual machine that `run` keeps in FOLDER."""

import os
import re
import shlex
import sys
import tempfile
import time
from pathlib import Path

folder, *command = sys.argv[1:]
job = Path(tempfile.mkdtemp(dir=f"{folder}/jobs"))
settings = [f"{name}={value}" for name, value in os.environ.items()
            if re.match("GC_|STACKMAP_(DEBUG|PROFILE)|LD_LIBRARY_PATH", name)]
(job / "out").touch()
# Its input never ends, so a program that waits for that stays alive.
(job / "script").write_text(f"""
    cd {shlex.quote(os.getcwd())}; ulimit -c {os.environ.get("GUEST_CORES", 0)}; mkfifo /tmp/in.$$
    env PATH=/usr/bin:/bin {shlex.join(settings + command)} <>/tmp/in.$$ >{job}/out 2>{job}/err
    echo $? >{job}/ending; mv {job}/ending {job}/status""")
Path(folder, "console").write_text(f"{job}/script\n")
with open(job / "out", "rb", buffering=0) as out:
    is_over = False
    while not is_over:
        time.sleep(0.02)
        is_over = (job / "status").exists()
        sys.stdout.buffer.write(out.read())
        sys.stdout.flush()
sys.stderr.buffer.write((job / "err").read_bytes())
sys.exit(int((job / "status").read_text()))
