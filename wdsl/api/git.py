"""Finds the commit of the repository that holds a workload.

A stranger's workload may come with a `.git` directory, whose configuration can name programs for `git status`
to run: a file monitor, filters, a transport. All are turned off.
"""

import os
import subprocess


def state(directory: str) -> tuple[str | None, bool | None]:
    """Return the commit and whether tracked files differ from it. Either is None if git cannot tell."""
    commit = _git(directory, [], "rev-parse", "HEAD")
    keys = _git(directory, [], "config", "--list", "--name-only", "--null") if commit else None
    if keys is None:
        return commit, None
    filters = [key for key in keys.split("\0") if key.startswith("filter.")]
    options = ("--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
    changes = _git(directory, filters, "status", *options)
    return commit, None if changes is None else bool(changes)


def _git(directory: str, emptied_keys: list[str], *arguments: str) -> str | None:
    if any("=" in key for key in emptied_keys):
        return None  # -c cannot spell it.
    emptied = (word for key in ("core.fsmonitor", *emptied_keys) for word in ("-c", f"{key}="))
    try:
        done = subprocess.run(
            ["git", *emptied, "--no-optional-locks", "-C", directory, *arguments],
            env=os.environ | {"GIT_ALLOW_PROTOCOL": "none"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=True,
        )
        return os.fsdecode(done.stdout).strip()
    except (OSError, UnicodeError, subprocess.SubprocessError):
        return None
