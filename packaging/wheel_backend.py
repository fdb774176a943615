"""Makes the wheel, for pip (PEP 517) and for `./bootstrap package`: wheel_backend.py TARBALL.

pip unpacks a wheel's data into the environment's prefix, so the tree there is the usual one, with no Python in it.
"""

import base64
import csv
import hashlib
import io
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
PROJECT = (SOURCE / "CMakeLists.txt").read_text()
VERSION, SUMMARY = re.findall(r'project\(ringprof VERSION (\S+) DESCRIPTION "([^"]*)"', PROJECT)[0]
NAME = f"ringprof-{VERSION}"
METADATA = f"Metadata-Version: 2.1\nName: ringprof\nVersion: {VERSION}\nSummary: {SUMMARY}\n".encode()
WHEEL = "Wheel-Version: 1.0\nGenerator: ringprof\nRoot-Is-Purelib: false\n"


class Wheel:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.record = archive, io.StringIO()

    def add(self, name: str, content: bytes, mode: int = 0o644) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (stat.S_IFREG | mode) << 16
        self.archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        csv.writer(self.record).writerow([name, f"sha256={digest}", len(content)])


def convert(tarball: Path) -> Path:
    """Writes the wheel beside the tarball. It can hold no link, so a link becomes a copy."""
    processor = tarball.name.split("-")[-1].split(".")[0]
    with tarfile.open(str(tarball)) as tree:
        is_portable = any(name.endswith("/lib/ringprof") for name in tree.getnames())
        kinds = ["manylinux2014", "manylinux_2_17"] if is_portable else ["linux"]
        platforms = [f"{kind}_{processor}" for kind in kinds]
        path = tarball.with_name(f"{NAME}-py3-none-{'.'.join(platforms)}.whl")
        with zipfile.ZipFile(str(path), "w") as archive:
            wheel = Wheel(archive)
            for member in tree:
                content = tree.extractfile(member)
                if content:
                    inside = member.name.split("/", 1)[1]
                    place = re.sub("^data/bin/", "scripts/", f"data/{inside}")
                    wheel.add(f"{NAME}.data/{place}", content.read(), member.mode & 0o755)
            tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
            info = f"{NAME}.dist-info"
            wheel.add(f"{info}/METADATA", METADATA)
            wheel.add(f"{info}/WHEEL", (WHEEL + tags).encode())
            wheel.add(f"{info}/RECORD", f"{wheel.record.getvalue()}{info}/RECORD,,\r\n".encode())
    return path


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    subprocess.run([str(SOURCE / "bootstrap"), "package"], check=True)
    path, = (SOURCE / "build/packages").glob("*.whl")
    shutil.copy(str(path), wheel_directory)
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = subprocess.run(["git", "ls-files", "-z"], cwd=str(SOURCE), check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(f"{sdist_directory}/{NAME}.tar.gz", "w:gz") as archive:
        for name in files.decode().split("\0")[:-1]:
            archive.add(str(SOURCE / name), f"{NAME}/{name}")
        info = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        info.size = len(METADATA)
        archive.addfile(info, io.BytesIO(METADATA))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
