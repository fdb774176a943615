"""notices.py FOLDER PACKAGE...: gathers the licences of a conda environment's packages in FOLDER/notices."""

import json
import shutil
import sys
from pathlib import Path

INTRODUCTION = """\
ringprof includes these packages' code, as conda-forge builds it. Their feedstocks there give the source of each
build. The folders beside this file hold their licences.

The libraries in lib/ringprof are linked dynamically, and you may replace them. libunwind's symbols are renamed there,
and nothing else is changed. xxHash is compiled in. So are gcc's start-up code and its libiberty, which is under the
GNU Lesser General Public License, version 2 or later; of binutils, only the licence texts are here.

"""


def main(folder: Path, names: list[str]) -> None:
    installed = [json.loads(path.read_text()) for path in (folder / "conda-meta").glob("*.json")]
    packages = {package["name"]: package for package in installed}
    text = INTRODUCTION
    for name in names:
        package, project = packages[name], name.split("_impl")[0]
        licences = Path(package["extracted_package_dir"], "info/licenses")
        shutil.copytree(licences if licences.is_dir() else folder / "share/licenses" / project,
                        folder / "notices" / project)
        text += f"{project} {package['version']} ({package['build']}): {package['license']}\n"
    (folder / "notices/README").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
