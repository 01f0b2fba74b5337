"""Debian's own kernels under qemu, with the tools and some workloads."""
import base64
import dataclasses
import os
import select
import shlex

from harness import *

WORKLOAD_SOURCES = ["ab.c", "waits.c", "stress.c", "syscalls.c", "heap.cc", "heap_guest.c", "locks.cc", "io.c"]


@dataclasses.dataclass
class Model:
    name: str
    build: Path
    libraries: list
    loader: str
    qemu: str
    boot_options: str


CROSS = BUILD / "aarch64"
MODELS = {model.name: model for model in [
    Model("aarch64", CROSS, [CROSS / "root/usr/lib/aarch64-linux-gnu", CROSS / "root/lib/aarch64-linux-gnu", Path("/usr/aarch64-linux-gnu/lib")],
          "lib/ld-linux-aarch64.so.1", "-M virt -cpu max,pauth-impdef=on,sve=off -smp 8", "console=ttyAMA0"),
    Model("x86_64", BUILD, [Path("/usr/lib/x86_64-linux-gnu")],
          "lib64/ld-linux-x86-64.so.2", "-cpu qemu64", "console=ttyS0")]}


def add_libraries(model, root, program):
    for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", program).stdout):
        if not (root / "lib" / name).exists():
            add_library(model, root, name)


def add_library(model, root, pattern):
    source = next(found for folder in model.libraries for found in folder.glob(pattern))
    add_libraries(model, root, shutil.copy(source, root / "lib"))


def build_root(model, root):
    for folder in ("bin", "lib", "lib64", "etc", "proc", "sys", "dev", "tmp"):
        (root / folder).mkdir()
    root.chmod(0o755)
    shutil.copy(BUILD / "kernels" / model.name / "busybox/bin/busybox", root / "bin")
    (root / "bin/sh").symlink_to("busybox")
    (modules,) = (BUILD / "kernels" / model.name / "kernel/lib/modules").iterdir()
    (root / "lib/modules" / modules.name).mkdir(parents=True)
    for name in ("ipv4/inet_diag", "ipv4/tcp_diag", "unix/unix_diag"):
        shutil.copy(modules / f"kernel/net/{name}.ko", root / "lib/modules" / modules.name)
    shutil.copy(ROOT / "tests/platforms/init", root)
    (root / "etc/passwd").write_text("root::0:0::/:/bin/sh\nnobody::65534:65534::/:/bin/sh\n")
    programs = [shutil.copy(model.build / "bin/sprec", root / "bin")]
    programs += [shutil.copy(library, root / "lib") for pattern in ("libsample-*.so", "libsample-tracer-*") for library in (model.build / "lib").glob(pattern)]
    for folder in (model.build / "lib").glob("libsample-preload-*"):
        shutil.copytree(folder, root / "lib" / folder.name, symlinks=True)
    for source in WORKLOAD_SOURCES:
        compiler = f"{model.name}-linux-gnu-{'g++' if source.endswith('.cc') else 'gcc'}"
        programs.append(shutil.copy(compiled(source, "-DTRANSFER_SIZE=(1 << 20)", cc=compiler), root / "bin"))
    for program in programs:
        add_libraries(model, root, program)
    add_library(model, root, "libcapstone.so.[0-9]")
    if not (root / model.loader).exists():
        (root / model.loader).symlink_to(f"/lib/{Path(model.loader).name}")


class Machine:
    """
    Its clock counts instructions, 250 million a second, so that a busy host does not show in it. Its CPUs take turns on that
    one clock, so only what stays on one of them is timed truly.
    """

    def __init__(self, model, folder):
        self.name = model.name
        (folder / "root").mkdir()
        build_root(model, folder / "root")
        run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=folder / "root")
        (kernel,) = (BUILD / "kernels" / model.name / "kernel/boot").glob("vmlinuz-*")
        self.qemu = subprocess.Popen(
            [f"qemu-system-{model.name}", *model.qemu.split(), "-icount", "shift=2,sleep=off", "-m", "1024", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
             "-kernel", kernel, "-initrd", folder / "initrd", "-append", f"{model.boot_options} quiet panic=-1 cryptomgr.notests"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = b""

    def read_answer(self, seconds=240):
        while not (answer := re.search(rb"answer:(.*)\r\n", self.unread)):
            if not select.select([self.qemu.stdout], [], [], seconds)[0]:
                self.stop()
            more = os.read(self.qemu.stdout.fileno(), 1 << 16)
            assert more, f"the machine has stopped, or hung: {self.unread[-2000:]}"
            self.unread += more
        self.unread = self.unread[answer.end():]
        return answer[1].split(b":")

    def run(self, user, *command):
        """As harness.run(). A profile that the command writes is brought to the current folder."""
        self.qemu.stdin.write(f"{user} {shlex.join(map(str, command))}\n".encode())
        self.qemu.stdin.flush()
        status, *parts = self.read_answer()
        output, errors, profile = map(base64.b64decode, parts)
        assert status == b"0", f"{command} gave {status}: {errors.decode()}"
        Path(PROFILE).write_bytes(profile)
        return subprocess.CompletedProcess(command, 0, output.decode(), errors.decode())

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()
