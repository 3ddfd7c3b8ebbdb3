"""Makes the packages, unpacks them elsewhere, and builds and runs programs against them."""

import re
import shutil
import tempfile
from pathlib import Path

from outside import (
    BUILD,
    CACHE,
    CC,
    CMAKE,
    EXAMPLE,
    HAS_TOOLS,
    HAS_YAML,
    HERE,
    SOURCE,
    check_allreduce,
    check_simulation,
    check_toolkit,
    run,
    skip,
)

LIB = CACHE["CMAKE_INSTALL_LIBDIR"]
HAS_NCCL = (BUILD / "lib/tutti/nccl/libnccl.so.2").exists()


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def files_in(prefix):
    return sorted(str(path.relative_to(prefix)) for path in prefix.rglob("*"))


def check_relocatable(prefix):
    for path in prefix.rglob("*"):
        if path.suffix in (".cmake", ".pc"):
            text = path.read_text()
        elif path.is_file() and path.read_bytes()[:4] == b"\x7fELF":
            text = "".join(re.findall(r"PATH\).*", run("readelf", "--dynamic", path)))
        else:
            continue
        assert str(SOURCE) not in text and str(BUILD) not in text, f"{path} names the checkout"


def check_libraries(prefix):
    """No optional library must be needed to load it."""
    dynamic = run("readelf", "--dynamic", prefix / LIB / "libtutti.so")
    assert "soname: [libtutti.so.0]" in dynamic, dynamic
    needed = set(re.findall(r"Shared library: \[(lib[a-zA-Z_+]+)", dynamic))
    allowed = {"libc", "libm", "libdl", "libpthread", "librt", "libsodium"}
    assert needed <= allowed, needed

    def names(*arguments):
        listed = run("nm", "--defined-only", "--extern-only", *arguments)
        return set(re.findall(r"^\w+ [^A] (\w+)", listed, re.M))

    assert names(prefix / LIB / "libtutti.a") == names("--dynamic", prefix / LIB / "libtutti.so")


def check_headers(prefix):
    headers = sorted((prefix / "include").rglob("*.h"))
    strict = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", prefix / "include"]
    run(CC, "-std=c99", *strict, "-x", "c", *headers)
    if shutil.which("c++"):
        run("c++", "-std=c++11", *strict, "-x", "c++", *headers)


def check_find_package(prefix, folder):
    searched = prefix / "lib64/cmake" if LIB == "lib64" else prefix  # Debian's CMake skips lib64
    run(CMAKE, "-S", HERE / "installed", "-B", folder, f"-DCMAKE_PREFIX_PATH={searched}", CC=CC)
    run(CMAKE, "--build", folder)
    for name in ("shared", "static"):
        check_allreduce(prefix / "bin/tutti", folder / name)
    check_toolkit(prefix / "bin/tutti", folder / "shared", "dgx-h100")
    check_toolkit(prefix / "bin/tutti", folder / "static", SOURCE / "topologies/dgx-h100.yaml")
    assert "libtutti" not in run("readelf", "--dynamic", folder / "static")
    if HAS_NCCL:
        assert run(folder / "nccl", TUTTI_DEVICE="host") == "NCCL 22809: 36\n"
    if HAS_NCCL and HAS_YAML:
        settings = {"TUTTI_DEVICE": "host", "TUTTI_TOPOLOGY": "dgx-h100"}
        assert run(folder / "nccl", **settings) == "NCCL 22809: 36\n"


def check_pkg_config(prefix, folder):
    def ask(*question):
        path = prefix / LIB / "pkgconfig"
        return run("pkg-config", *question, "tutti", PKG_CONFIG_PATH=path).split()

    header = (prefix / "include/tutti.h").read_text()
    assert ask("--modversion") == [".".join(re.findall(r"define TUTTI_VERSION_\w+ (\d+)", header))]
    language = ["c++", "-x", "c++"] if shutil.which("c++") else [CC]
    run(*language, EXAMPLE, "-o", folder / "shared", *ask("--cflags", "--libs"))
    check_allreduce(prefix / "bin/tutti", folder / "shared", LD_LIBRARY_PATH=prefix / LIB)
    flags = [flag.replace("-ltutti", "-l:libtutti.a") for flag in ask("--static", "--libs")]
    run(CC, EXAMPLE, "-o", folder / "static", *ask("--cflags"), *flags)
    check_allreduce(prefix / "bin/tutti", folder / "static")


def check_in_place_of_nvidias(prefix, folder):
    """The program is linked against the real library, and the loader gives it Tutti's."""
    include = Path(CACHE.get("TUTTI_NVIDIA_NCCL_HEADER", "")).parent
    real = include.parent / "lib64/libnccl.so.2"
    if not HAS_NCCL or not (include.is_absolute() and real.exists()):
        print("Skipped replacing NVIDIA's libnccl.so.2: it was not found")
        return
    client = folder / "client"
    run(CC, SOURCE / "examples/nccl.c", "-o", client, "-I", include, real)
    ours = prefix / LIB / "tutti/nccl"
    for way in ({"LD_LIBRARY_PATH": ours}, {"LD_PRELOAD": ours / "libnccl.so.2"}):
        assert run(client, TUTTI_DEVICE="host", **way) == "NCCL 22809: 36\n"


def check_debian(package, root, tarball):
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    assert "nccl" not in run("dpkg-deb", "--info", package, "shlibs")
    run("dpkg-deb", "--extract", package, root)
    assert files_in(root / "usr") == files_in(tarball)
    check_simulation(root / "usr/bin/tutti")


def main(folder):
    run(CACHE["CMAKE_CPACK_COMMAND"], "--config", BUILD / "CPackConfig.cmake", cwd=folder)
    shutil.rmtree(folder / "_CPack_Packages")
    run("tar", "xf", only(folder, "tutti-*.tar.gz"), cwd=folder)
    prefix = only(folder, "tutti-*/bin").parent
    assert "Apache License" in (prefix / "share/doc/tutti/LICENSE").read_text()
    check_relocatable(prefix)
    check_libraries(prefix)
    check_headers(prefix)
    check_find_package(prefix, folder / "cmake")
    check_pkg_config(prefix, folder)
    check_in_place_of_nvidias(prefix, folder)
    check_simulation(prefix / "bin/tutti")
    table = run(prefix / "bin/all_reduce_perf", "-t", 8, "-b", "1K", "-e", "1K", "-n", 2, cwd="/")
    assert "Out of bounds values : 0 OK" in table, table
    if shutil.which("dpkg-shlibdeps"):
        check_debian(only(folder, "tutti_*.deb"), folder / "debian", prefix)
    else:
        print("Skipped the Debian package: dpkg-shlibdeps was not found")


if not HAS_TOOLS:
    skip("this build has no tutti command to start ranks with")
with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
