/* Built with one version's headers. Prints each number in our table that differs from them. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <stddef.h>

#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "libsample/record/python/layouts.h"

#define FROM(minor) (PY_MINOR_VERSION >= (minor))
#define EXPECT(ours, theirs) \
    if ((ours) != (theirs))  \
    printf("%s is %zu, not %zu\n", #ours, (size_t)(ours), (size_t)(theirs))
#define AT(ours, type, member) EXPECT(ours, offsetof(type, member))

static void check_common(const struct python_layout *layout)
{
    AT(OBJECT_TYPE, PyObject, ob_type);
    AT(OBJECT_SIZE, PyVarObject, ob_size);
    AT(OBJECT_SIZE, PyASCIIObject, length);
    AT(TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AT(BYTES_DATA, PyBytesObject, ob_sval);
    AT(STRING_STATE, PyASCIIObject, state);
    AT(THREAD_PREVIOUS, PyThreadState, prev);
    AT(THREAD_NEXT, PyThreadState, next);
    AT(THREAD_INTERPRETER, PyThreadState, interp);
    AT(GIL_HOLDER, struct _gil_runtime_state, last_holder);
    AT(GIL_IS_LOCKED, struct _gil_runtime_state, locked);
    AT(GIL_FIRST_CONDITION, struct _gil_runtime_state, cond);
    AT(layout->code.file, PyCodeObject, co_filename);
    AT(layout->code.first_line, PyCodeObject, co_firstlineno);
    AT(layout->code.line_table, PyCodeObject, co_linetable);
    AT(layout->string.data, PyUnicodeObject, data);
    EXPECT(layout->string.ascii_data, sizeof(PyASCIIObject));
    EXPECT(layout->string.data, sizeof(PyCompactUnicodeObject));
}

static void check_states(const struct python_layout *layout)
{
#if FROM(13)
    AT(PUBLISHED_FIRST_INTERPRETER, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
    AT(PUBLISHED_NEXT, _PyRuntimeState, debug_offsets.interpreter_state.next);
    AT(PUBLISHED_FIRST_THREAD, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
    AT(layout->thread.frame, PyThreadState, current_frame);
#else
    AT(layout->runtime.first_interpreter, _PyRuntimeState, interpreters.head);
    AT(layout->interpreter.next, PyInterpreterState, next);
    AT(layout->thread.cframe, PyThreadState, cframe);
#endif
#if FROM(12)
    AT(layout->interpreter.gil, PyInterpreterState, ceval.gil);
#else
    AT(layout->runtime.gil, _PyRuntimeState, ceval.gil);
#endif
#if !FROM(11)
    AT(layout->interpreter.first_thread, PyInterpreterState, tstate_head);
    AT(layout->thread.frame, PyThreadState, frame);
    AT(layout->cframe.previous, CFrame, previous);
#elif !FROM(13)
    AT(layout->interpreter.first_thread, PyInterpreterState, threads.head);
    AT(layout->cframe.frame, _PyCFrame, current_frame);
    AT(layout->cframe.previous, _PyCFrame, previous);
#endif
}

static void check_frames(const struct python_layout *layout)
{
#if FROM(11)
    AT(layout->frame.previous, _PyInterpreterFrame, previous);
    AT(layout->frame.owner, _PyInterpreterFrame, owner);
    AT(layout->code.name, PyCodeObject, co_qualname);
    AT(layout->code.first_traceable, PyCodeObject, _co_firsttraceable);
    AT(layout->code.size, PyCodeObject, co_code_adaptive);
    EXPECT(OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    EXPECT(FIRST_OWNER_OF_ENTRY, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#else
    AT(layout->frame.previous, PyFrameObject, f_back);
    AT(layout->frame.code, PyFrameObject, f_code);
    AT(layout->frame.instruction, PyFrameObject, f_lasti);
    AT(FRAME_STACK_DEPTH, PyFrameObject, f_stackdepth);
    AT(FRAME_GENERATOR, PyFrameObject, f_gen);
    AT(layout->code.name, PyCodeObject, co_name);
    EXPECT(layout->code.size, sizeof(PyCodeObject));
#endif
#if FROM(13)
    AT(layout->frame.code, _PyInterpreterFrame, f_executable);
    AT(layout->frame.instruction, _PyInterpreterFrame, instr_ptr);
#elif FROM(11)
    AT(layout->frame.code, _PyInterpreterFrame, f_code);
    AT(layout->frame.instruction, _PyInterpreterFrame, prev_instr);
#endif
}

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION);
    check_common(layout);
    check_states(layout);
    check_frames(layout);
    printf("checked 3.%u\n", layout->minor);
    return 0;
}
#endif
