"""Takes root away from a suite that root has started, since the product is for users without it."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534
STARTED_BY_ROOT = os.geteuid() == 0
CLONE_NEWNS, MS_BIND, MS_REC, MS_SLAVE = 0x20000, 0x1000, 0x4000, 0x80000
PR_SET_SECUREBITS, SECBIT_NOROOT = 28, 1

libc = ctypes.CDLL(None, use_errno=True)
user = 0  # Whom the tests run as. 0 is for a checkout that only root can reach: they then only lose capabilities.
is_dropped = False


def call(function, *arguments):
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function.__name__}: {os.strerror(ctypes.get_errno())}")


def become(uid):
    """The saved id is the way back. No program inherits it, nor any capability."""
    os.setresuid(0, 0, 0)
    if uid:
        os.setgroups([])
    os.setresgid(uid, uid, 0)
    os.setresuid(uid, uid, 0)


@contextmanager
def dropped(wanted=True):
    """Gives up root for a `with` block, or with False takes it back. Does nothing for an ordinary user."""
    def switch(drop):
        global is_dropped
        if STARTED_BY_ROOT and user:
            become(user if drop else 0)
        elif STARTED_BY_ROOT:
            call(libc.prctl, PR_SET_SECUREBITS, ctypes.c_ulong(SECBIT_NOROOT if drop else 0))
        is_dropped = drop

    before = is_dropped
    try:
        switch(wanted)
        yield
    finally:
        switch(before)


def as_caller():
    """For a step that writes in the build folder."""
    return dropped(False)


def can(mode, path):
    with dropped():
        return os.access(path, mode)


def mount(source, target, kind, flags, options=None):
    call(libc.mount, os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options)


def clear_way_to(folders):
    """In a mount namespace of our own, a closed folder such as /root becomes an open one with only these in it."""
    closed = {folder: above for folder in folders for above in folder.parents
              if not can(os.X_OK, above) and can(os.X_OK, above.parent)}
    if not closed:
        return
    call(libc.unshare, CLONE_NEWNS)
    mount("none", "/", None, MS_REC | MS_SLAVE)
    here, umask = Path.cwd(), os.umask(0o022)
    handles = {folder: os.open(folder, os.O_PATH) for folder in sorted(closed)}
    for above in set(closed.values()):
        mount("none", above, b"tmpfs", 0, b"mode=755")
    for folder, handle in handles.items():
        folder.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{handle}", folder, None, MS_BIND | MS_REC)
        os.close(handle)
    here.mkdir(parents=True, exist_ok=True)  # pytest goes back to it.
    os.umask(umask)


def choose_user(folders, files):
    """Chooses nobody, if it exists and can be brought to read these. Then takes from PATH what is closed to it."""
    global user
    user = NOBODY
    try:
        clear_way_to(folders)
        is_possible = all(can(os.R_OK, path) for path in files)
    except OSError:
        is_possible = False
    if not is_possible:
        user = 0
    os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if can(os.X_OK, folder))
