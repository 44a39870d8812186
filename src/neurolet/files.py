"""Writing a file so that a crash or a full disk never leaves half of one."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]
_NO_ROOM = (errno.ENOSPC, errno.EFBIG)
RETRY_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)  # seconds; long enough for most readers to finish


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device has nothing to lose
        yield Path(path)
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch(0o600 if target.exists() else 0o666)  # a private file's draft is private too
        yield draft
        with open(draft, "r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        _replace(draft, target)
    except OSError as error:
        if error.filename == str(draft) or (error.errno in _NO_ROOM and not error.filename):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has either file open."""
    for pause in RETRY_PAUSES:
        with suppress(PermissionError):
            return os.replace(draft, target)
        time.sleep(pause)
    os.replace(draft, target)
