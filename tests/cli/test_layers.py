"""The shape of the tree, as specs/architecture.md gives it, and the manual's links."""
import collections
import functools
import graphlib
import re

from harness import *

# What lies directly below each layer. A layer may include all that it reaches.
BELOW = {
    "libsample/base": [],
    "libsample/profile": ["libsample/base"],
    "libsample/binary/arch": ["libsample/base"],
    "libsample/binary/elf": ["libsample/base"],
    "libsample/binary/symbols": ["libsample/binary/arch", "libsample/binary/elf"],
    "libsample/binary/dwarf": ["libsample/binary/symbols"],
    "libsample/binary/go": ["libsample/binary/symbols"],
    "libsample/binary": ["libsample/binary/dwarf", "libsample/binary/go"],
    "libsample/unwind": ["libsample/binary"],
    "libsample/trace/events": ["libsample/binary", "libsample/profile"],
    "libsample/trace/address_space": ["libsample/trace/events", "libsample/unwind"],
    "libsample/trace/accounting": ["libsample/trace/address_space"],
    "libsample/trace/critical_path": ["libsample/trace/accounting"],
    "libsample/trace/heap": ["libsample/trace/accounting"],
    "libsample/trace/calls": ["libsample/trace/accounting"],
    "libsample/trace": ["libsample/trace/critical_path", "libsample/trace/heap", "libsample/trace/calls"],
    "libsample/record/os": ["libsample/binary"],
    "libsample/record/python": ["libsample/record/os", "libsample/trace/events"],
    "libsample/record": ["libsample/record/python", "libsample/trace"],
    "libsample/record/perf": ["libsample/record"],
    "libsample/record/syscalls": ["libsample/record"],
    "libsample/record/offcpu": ["libsample/record/perf", "libsample/record/syscalls"],
    "libsample/record/ptrace": ["libsample/record/offcpu"],
    "libsample/record/heap": ["libsample/record"],
    "libsample/record/calls": ["libsample/record/ptrace"],
    "libsample/record/session": ["libsample/record/calls", "libsample/record/heap"],
    "libsample/analysis/select": ["libsample/profile", "libsample/binary"],
    "libsample/analysis/quality": ["libsample/analysis/select"],
    "libsample/analysis/report": ["libsample/analysis/quality"],
    "libsample/analysis/source": ["libsample/analysis/report"],
    "libsample/analysis/timeline": ["libsample/analysis/report"],
    "libsample/analysis/calls": ["libsample/analysis/timeline"],
    "libsample/analysis/diff": ["libsample/analysis/source", "libsample/analysis/calls"],
    "libsample/analysis/history": ["libsample/analysis/diff"],
    "converters": ["libsample/profile"],
    "converters/import": ["converters", "libsample/trace"],
    "converters/load": ["converters/import"],
    "converters/export": ["converters", "libsample/analysis/diff", "libsample/analysis/timeline"],
    "tools/common": ["converters/export", "converters/load", "libsample/record/session", "libsample/analysis/history"],
    "tools/views": ["tools/common"],
    "tools/web": ["tools/views"],
    **{f"tools/{tool}": ["tools/web"] for tool in TOOLS},
}
PUBLIC_HEADER = ROOT / "libsample/sample.h"


def sources(*folders):
    return [file for folder in folders for file in sorted((ROOT / folder).rglob("*.[ch]"))]


@functools.cache
def layer_of(file):
    return max((layer for layer in BELOW if str(file).startswith(f"{ROOT}/{layer}/")), key=len)


@functools.cache
def reach(layer):
    return {layer}.union(*map(reach, BELOW[layer]))


def included_by(file):
    """The project's own headers, however their paths are spelled."""
    for name in re.findall(r'^# *include *["<](.*)[">]', file.read_text(), re.M):
        yield from [path.resolve() for path in (file.parent / name, ROOT / name) if path.is_file()][:1]


def program_of(source):
    """Those with a `main` or a `malloc` of their own have their own names."""
    return source.parent if source.parent.name in (*TOOLS, "tracer", "preload", "stub") else None


@functools.cache
def uses():
    """Pairs of files: the first includes the second, or links to a symbol that the second defines."""
    files = set(sources("libsample", "converters", "tools")) - {PUBLIC_HEADER}
    objects = {str(BUILD / "obj" / file.relative_to(ROOT).with_suffix(".o")): file for file in files if file.suffix == ".c"}
    defined, needed = {}, []
    for path, name, kind in re.findall(r"^(\S+): (\S+) (\w)", run("nm", "--portability", "--print-file-name", "--extern-only", *objects).stdout, re.M):
        if kind in "Uw":
            needed.append((objects[path], name))
        else:
            defined[program_of(objects[path]), name] = objects[path]
    links = {(file, defined.get((program_of(file), name)) or defined.get((None, name))) for file, name in needed}
    includes = {(file, header) for file in files for header in included_by(file) if header != PUBLIC_HEADER}
    assert len(links) > len(objects)
    return sorted(includes | {(file, used) for file, used in links if used})


def test_includes_and_calls_point_only_downwards():
    assert {layer_of(file) for file, _ in uses()} == set(BELOW) and not list(included_by(PUBLIC_HEADER))
    assert [f"{file} uses {used}" for file, used in uses() if layer_of(used) not in reach(layer_of(file))] == []


def test_no_files_use_each_other_in_a_circle():
    """A source and its header count as one file."""
    graph = graphlib.TopologicalSorter()
    for file, used in uses():
        if file.with_suffix("") != used.with_suffix(""):
            graph.add(str(file.with_suffix("")), str(used.with_suffix("")))
    graph.prepare()  # raises an error that lists the circle


def test_no_process_has_a_source_twice():
    """By the compilation units in each binary's debug data. No tool loads libsample.so, whose sources the toolkit also has."""
    assert "libsample.so" not in run("ldd", *(BUILD / "bin").iterdir(), *(BUILD / "lib").glob("libsample-tracer-*")).stdout
    homes = collections.defaultdict(list)
    for binary in [*(BUILD / "bin").iterdir(), *(path for path in (BUILD / "lib").glob("libsample-*") if path.is_file() and not path.is_symlink())]:
        units = run("readelf", "--debug-dump=info", "--debug-dump=no-follow-links", "--dwarf-depth=1", binary).stdout
        for name in re.findall(r"DW_AT_name.*: (\S+\.c)$", units, re.M):
            homes[name].append(binary.name)
    files = set(sources("libsample", "converters", "tools"))
    assert {layer_of(ROOT / name) for name in homes if ROOT / name in files} == set(BELOW)
    assert {name: binaries for name, binaries in homes.items() if len(binaries) > 1} == {}


def test_the_library_names_no_flag_of_the_tools():
    options = [option for tool in TOOLS for option in listed_options(tool)]
    long_flag = re.compile(rf"(?<![\w-])({'|'.join(name for _, name, _ in options)})(?![\w-])")
    short_flag = re.compile(rf"(?<![^ (])({'|'.join(letter for letter, _, _ in options if letter)})(?![\w-])")
    foreign_command = re.compile(r"\b(perf (record|inject|script)|ulimit) [^;,)]*")
    found = []
    for file in sources("libsample", "converters"):
        text = re.sub(r'"\s*\n\s*"', "", file.read_text())  # a string may go on over several lines
        found += [f"{file}: {flag}" for flag in long_flag.findall(text)]
        for string in re.findall(r'"((?:[^"\\\n]|\\.)*)"', text):
            found += [f"{file}: {flag}" for flag in short_flag.findall(foreign_command.sub("", string))]
    assert found == []


def test_a_trace_reaches_the_system_only_through_its_host():
    """By what each object file asks the linker for. `fstat`, `lseek` and reading take a descriptor that the host has given."""
    system = re.compile(r"(__)?(open|openat|fopen|opendir|l?stat|fstatat|access|realpath|readlink|getenv|gete?uid|getpid|getrandom|time|clock_gettime|gettimeofday"
                        r"|process_vm_readv|syscall|ioctl|monotonic_ns|open_regular|read_regular|input_open)(64)?(_2|_chk)?")
    calls = {}
    objects = [BUILD / "obj" / source.relative_to(ROOT).with_suffix(".o") for source in (ROOT / "libsample/trace").rglob("*.c")]
    for path, name in re.findall(r"^(\S+): (\S+)", run("nm", "--portability", "--print-file-name", "--undefined-only", *objects).stdout, re.M):
        calls.setdefault(Path(path).stem, set()).update(filter(system.fullmatch, [name]))
    assert len(calls.pop("system_host")) >= 5 and {name: found for name, found in calls.items() if found} == {}


def test_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("specs/*.md")]:
        assert all((page.parent / link).exists() for link in re.findall(r"\]\(([\w./-]+)\)", page.read_text())), page
