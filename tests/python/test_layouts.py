"""ringprof's table of CPython's structures agrees with each version's headers."""

from pathlib import Path

import pytest

from harness import SUBJECTS, run
from pythons import on

# By name: (from which minor version on, a C expression). None: ringprof does not use it there.
TRUTH = {
    "finalizing": [(9, "AT(_PyRuntimeState, _finalizing)")],
    "interpreters": [(9, "AT(_PyRuntimeState, interpreters.head)"), (9, "AT(_PyRuntimeState, interpreters.main) - 8")],
    "next_interpreter": [(9, "AT(PyInterpreterState, next)")],
    "threads": [(9, "AT(PyInterpreterState, tstate_head)"), (11, "AT(PyInterpreterState, threads.head)")],
    "next_thread": [(9, "AT(PyThreadState, next) + AT(PyThreadState, prev)")],
    "thread_id": [(9, "AT(PyThreadState, thread_id)")],
    "top": [(9, "AT(PyThreadState, frame)"), (11, "AT(PyThreadState, cframe)"),
            (13, "AT(PyThreadState, current_frame)")],
    "top_in_cframe": [(9, None), (11, "AT(_PyCFrame, current_frame)"), (11, "AT(_PyCFrame, previous) - 8"), (13, None)],
    "previous": [(9, "AT(PyFrameObject, f_back)"), (11, "IN_FRAME(previous)")],
    "code": [(9, "AT(PyFrameObject, f_code)"), (11, "IN_FRAME(f_code)"), (13, "IN_FRAME(f_executable)")],
    "position": [(9, "AT(PyFrameObject, f_lasti)"), (11, "IN_FRAME(prev_instr)"), (13, "IN_FRAME(instr_ptr)")],
    "locals": [(9, "AT(PyFrameObject, f_localsplus)"), (11, "IN_FRAME(localsplus)")],
    "owner": [(9, None), (12, "IN_FRAME(owner)")],
    "copy_index": [(9, "0"), (14, "IF_FREE(IN_FRAME(tlbc_index), 0)")],
    "file": [(9, "IN_CODE(co_filename)")],
    "name": [(9, "IN_CODE(co_name)"), (11, "IN_CODE(co_qualname)")],
    "lines": [(9, "IN_CODE(co_lnotab)"), (10, "IN_CODE(co_linetable)")],
    "first_line": [(9, "IN_CODE(co_firstlineno)")],
    "code_bytes": [(9, "sizeof(PyCodeObject)"), (11, "IN_CODE(co_code_adaptive)")],
    "copies": [(9, "0"), (14, "IF_FREE(IN_CODE(co_tlbc), 0)")],
    "header": [(9, "sizeof(PyObject)")],
    "type_bytes": [(9, "sizeof(PyTypeObject)")],
    "keys_after_type": [(9, "AT(PyHeapTypeObject, ht_cached_keys) - sizeof(PyTypeObject)")],
    "ascii_bytes": [(9, "sizeof(PyASCIIObject)")],
    "more_if_wide": [(9, "sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject)")],
    "is_free_threaded": [(9, "IF_FREE(1, 0)")],
    "OBJECT_TYPE": [(9, "PAST(PyObject, ob_type)")],
    "OBJECT_SIZE": [(9, "PAST(PyVarObject, ob_size)"), (9, "PAST(PyASCIIObject, length)")],
    "BYTES_DATA": [(9, "PAST(PyBytesObject, ob_sval)")],
    "STRING_STATE": [(9, "PAST(PyASCIIObject, state)")],
    "DICT_KEYS": [(9, "PAST(PyDictObject, ma_keys)")],
    "DICT_VALUES": [(9, "PAST(PyDictObject, ma_values)")],
    "TYPE_BASIC_BYTES": [(9, "PAST(PyTypeObject, tp_basicsize)")],
    "TYPE_DEALLOCATE": [(9, "PAST(PyTypeObject, tp_dealloc)")],
    "TYPE_FLAGS": [(9, "PAST(PyTypeObject, tp_flags)")],
    "TYPE_DICT_OFFSET": [(9, "PAST(PyTypeObject, tp_dictoffset)")],
    "LOCAL_COUNT": [(9, "IF_FREE(AT(PyObject, ob_ref_local), UNUSED)")],
    "SHARED_COUNT": [(9, "IF_FREE(AT(PyObject, ob_ref_shared), UNUSED)")],
    "OWNED_BY_INTERPRETER": [(9, None), (12, "FRAME_OWNED_BY_CSTACK"), (14, "FRAME_OWNED_BY_INTERPRETER")],
    "FIRST_TRACEABLE_BACK": [
        (9, None), (11, "IN_CODE(co_code_adaptive) - IN_CODE(_co_firsttraceable)"),
        (14, "IF_FREE(IN_CODE(co_tlbc), IN_CODE(co_code_adaptive)) - IN_CODE(_co_firsttraceable)")],
    "GIL_HELD_BACK": [(9, "IN_GIL(cond) - IN_GIL(locked)"),
                      (9, "IN_GIL(mutex) - sizeof(pthread_cond_t) - IN_GIL(locked)")],
    "GIL_HOLDER_BACK": [(9, "IN_GIL(cond) - IN_GIL(last_holder)")],
}
UNUSED = 9999
PROLOGUE = f"""#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <pycore_runtime.h>
#include <pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif
#ifdef Py_GIL_DISABLED
#define IF_FREE(yes, no) yes
#else
#define IF_FREE(yes, no) no
#endif
#define AT offsetof
#define PAST(type, member) (AT(type, member) - sizeof(PyObject))
#define IN_FRAME(member) AT(_PyInterpreterFrame, member)
#define IN_CODE(member) AT(PyCodeObject, member)
#define IN_GIL(member) AT(struct _gil_runtime_state, member)
#define UNUSED {UNUSED}
"""


def pairs(text):
    return {(name, int(value)) for name, value in map(str.split, text.splitlines())}


@on()
def test_each_offset(python):
    minor, headers = run(python, "-c", "import sys, sysconfig\n"
                         "print(sys.version_info.minor, sysconfig.get_path('include'))").stdout.strip().split(" ", 1)
    if not Path(headers, "Python.h").exists():
        pytest.skip("its headers are not installed")
    prints = ""
    for name, cases in TRUTH.items():
        latest = max(since for since, _ in cases if since <= int(minor))
        for text in (text for since, text in cases if since == latest and text):
            prints += f'printf("{name} %d\\n", (int)({text}));'
    Path("truth.c").write_text(f"{PROLOGUE}int main(void) {{ {prints} }}")
    run("gcc", "-w", "-I", headers, "-I", f"{headers}/internal", "truth.c", "-o", "truth")
    ours = pairs(run(python, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).print_layout()",
                     SUBJECTS / "libpython_layout.so").stdout)
    assert {name for name, _ in ours} == set(TRUTH)
    assert {(name, value) for name, value in pairs(run("./truth").stdout) if value != UNUSED} - ours == set()
