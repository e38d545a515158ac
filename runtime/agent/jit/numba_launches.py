"""Launches a Numba kernel's debug form in its place."""

import weakref
from collections.abc import Callable
from typing import Any

from numba.cuda.dispatcher import CUDADispatcher, _Kernel

from .call_frames import with_call_frames_mended
from .launcher import FORMS, Condition, DebugForms, failure_told_as
from .numba_compiler import compile_for_debugging, dispatchers_in, freeze_globals, source_of
from .patches import around


@around(CUDADispatcher, "add_overload")
def meet(original: Callable[..., None], dispatcher: Any, kernel: Any, argument_types: Any) -> None:
    original(dispatcher, kernel, argument_types)
    owner = weakref.ref(dispatcher)

    def load_debug_form(_kernel: object, conditions: list[Condition]) -> Any:
        form = compile_for_debugging(owner(), argument_types, conditions)
        cubins, linked = form.library._cubin_cache, form.library.get_cubin()
        cubins |= dict.fromkeys(cubins, linked.from_cubin(with_call_frames_mended(bytes(linked.code))))
        form.bind()
        return form

    with failure_told_as("failed", dispatcher.py_func.__name__):
        freeze_globals(dispatcher)
        vars(kernel)[FORMS] = DebugForms([source_of(each) for each in dispatchers_in(dispatcher)], load_debug_form)


@around(_Kernel, "launch")
def launch(original: Callable[..., Any], kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    forms = vars(kernel).get(FORMS)
    orders = forms and forms.orders()
    return original((orders and forms.form_for(kernel, orders)) or kernel, *arguments, **keywords)
