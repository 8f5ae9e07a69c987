"""OpenSC, unpacked in the build directory: installing it would register its own module."""

from pathlib import Path

from . import needs
from .process import Result, run


def pkcs11_tool(module: Path, *arguments: object, **env: str) -> Result:
    library = needs.unpacked("opensc-pkcs11", "usr/lib/*/libopensc.so.*")
    program = needs.unpacked("opensc", "usr/bin/pkcs11-tool")
    env["LD_LIBRARY_PATH"] = str(library.parent)
    return run(program, "--module", module, *arguments, env=env)
