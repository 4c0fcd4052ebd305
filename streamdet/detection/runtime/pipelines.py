"""Numba's pipeline, changed for the functions that only kernels call.

Numba optimises each function with all of its callees and turns it into machine code, and so does
that again at each level of calls. Here a callee stays plain LLVM code until an entry links it.
"""

from typing import Any

from llvmlite import ir
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes
from numba.core.types.misc import unliteral


def without_literals(dispatcher: Any) -> Any:
    """Numba would compile the callee again for each constant that it is called with."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: template_for(
        tuple(map(unliteral, arguments)), keywords
    )
    return dispatcher


class _Callee(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Each function by itself, which spares the entry far more than it costs."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerForLinking(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "lower_for_linking"

    def run_pass(self, state: Any) -> bool:
        state.library = _Callee(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags = state.flags.copy()
        state.flags.no_compile = True
        super().run_pass(state)
        # Numba knows each function by a built-in method of its own. This one refuses arguments.
        entry = object().__sizeof__
        state.cr = state.cr._replace(cfunc=entry)
        state.targetctx.insert_user_function(entry, state.cr.fndesc, [state.library])
        return True


class Linked(compiler.CompilerBase):  # type: ignore[misc]
    lowering_pass = _LowerForLinking

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (self.lowering_pass if kind is typed_passes.NativeLowering else kind, text)
            for kind, text in passes.passes
        ]
        passes.finalize()
        return [passes]


class _MarkIndependent(lowering.Lower):  # type: ignore[misc]
    def post_lower(self) -> None:
        super().post_lower()
        module, blocks = self.module, self.function.blocks[1:]
        group = _distinct(module, [])
        independent = module.add_metadata(["llvm.loop.parallel_accesses", group])
        for place, block in enumerate(blocks):
            for instruction in block.instructions:
                if instruction.opname in ("load", "store", "call"):
                    instruction.set_metadata("llvm.access.group", group)
            if any(target in blocks[: place + 1] for target in block.terminator.operands):
                loop = _distinct(module, [])
                loop.operands = (loop, independent)
                block.terminator.set_metadata("llvm.loop", loop)


class _Distinct(ir.MDValue):  # type: ignore[misc]
    __hash__, __eq__ = object.__hash__, object.__eq__

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _distinct(module: Any, operands: list[Any]) -> Any:
    return _Distinct(module, operands, name=str(len(module.metadata)))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LowerIndependent(_LowerForLinking):
    _name = "lower_independent_loops"
    lowering_class = _MarkIndependent


class IndependentLoops(Linked):
    lowering_pass = _LowerIndependent
