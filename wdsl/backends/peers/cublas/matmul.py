"""Sets up one cublasLtMatmul: its descriptors, and those of the heuristic's algorithms that will do."""

from ctypes import addressof, byref, c_int, c_int64, c_uint32, c_uint64, c_void_p

import numpy as np
from msgspec.structs import replace

from wdsl.backends.peers import scaled_b
from wdsl.backends.peers.cublas import epilogue, library, scaling
from wdsl.backends.peers.cublas.choice import fastest
from wdsl.backends.peers.cublas.library import HeuristicResult
from wdsl.backends.peers.gemm import Gemm, scalars
from wdsl.base.errors import UnavailableError
from wdsl.hardware.cuda.graphs import Replay
from wdsl.hardware.cuda.memory import CudaMemory
from wdsl.model import Operands, Timing

_WORKSPACE_BYTES = 64 << 20
_MOST_CANDIDATES = 8
_LOST_IN_TF32 = 64 * (1 + 2**-12)
"""tf32 rounds this, and it is large enough for an activation to leave it as it is."""


class CublasGemm(Gemm[int]):
    memory: CudaMemory

    def load(self, operands: Operands) -> None:
        if "algorithm" not in self.plan.details:
            # Speed depends on the data, so the trials wait for some. They overwrite the output.
            super().load(operands)
            self._choose()
        super().load(operands)

    def _set_up(self) -> None:
        case, plan = self.case, self.plan
        [self._workspace] = self.memory.allocate("the workspace", _WORKSPACE_BYTES)
        self._handle = library.create("", self.cleanup)
        # A descriptor holds the addresses of any bias and scales, so then each copy has its own.
        has_own = case.bias or case.format
        self._operations = list(map(self._descriptor, self.copies if has_own else self.copies[:1]))
        a_shape = (case.k, case.m) if self.transposed[0] else (case.m, case.k)
        b_shape = (case.n, case.k) if self.transposed[1] else (case.k, case.n)
        a, b, ldb = (plan.mul, plan.mul, case.k) if case.format else (case.a, case.b, case.ldb)
        self._matrices = (
            self._layout(a, a_shape, case.lda, self.strides[0] if case.a_batch > 1 else 0),
            self._layout(b, b_shape, ldb, self.strides[1]),
            self._layout(case.c, (case.m, case.n), case.ldc, self.strides[2]),
        )
        self._scalars = scalars(case, plan.acc)
        self._candidates = list(filter(self._runs, self._heuristic()))
        if plan.mul == "tf32":
            self._candidates = self._those_in_tf32()
        if not self._candidates:
            fused = f" with {' and '.join(steps)}" if (steps := epilogue.steps(case)) else ""
            raise UnavailableError(
                f"cuBLASLt has no {plan.mul} algorithm for {case.a} by {case.b} into {case.c}{fused} here; "
                "most want leading dimensions of whole 16 bytes, and those for 8-bit types layout = tn"
            )
        self._replay = self._replay_of(self._candidates[0])

    def _descriptor(self, buffers: dict[str, int]) -> c_void_p:
        plan, transposes = self.plan, map(c_int, self.transposed)
        attributes = dict(zip((library.DESC_TRANSA, library.DESC_TRANSB), transposes, strict=True))
        further = epilogue.attributes(self.case, buffers.get("bias")) | scaling.attributes(self.case, buffers)
        return library.create(
            "MatmulDesc",
            self.cleanup,
            library.COMPUTE_TYPES["tf32" if plan.mul == "tf32" else plan.acc],
            library.DATA_TYPES[plan.acc],
            attributes=attributes | further,
        )

    def _layout(self, type_name: str, shape: tuple[int, int], leading: int, stride: int) -> c_void_p:
        batch = self.case.batch
        strided = {
            library.LAYOUT_BATCH_COUNT: c_int(batch),
            library.LAYOUT_STRIDED_BATCH_OFFSET: c_int64(stride),
        }
        arguments = (library.DATA_TYPES[type_name], *shape, leading)
        return library.create(
            "MatrixLayout", self.cleanup, *arguments, attributes=strided if batch > 1 else {}
        )

    def _heuristic(self) -> list[HeuristicResult]:
        wishes: dict[int, object] = {library.PREF_MAX_WORKSPACE_BYTES: c_uint64(_WORKSPACE_BYTES)}
        if self.case.c != self.plan.acc:
            # The other ways of splitting k add up the parts in the output's narrower type.
            wishes[library.PREF_REDUCTION_SCHEME_MASK] = c_uint32(library.REDUCTION_SCHEME_COMPUTE_TYPE)
        preference = library.create("MatmulPreference", self.cleanup, attributes=wishes)
        results, count = (HeuristicResult * _MOST_CANDIDATES)(), c_int()
        problem = (self._handle, self._operations[0], *self._matrices, self._matrices[2])
        try:
            library.call(
                "cublasLtMatmulAlgoGetHeuristic", *problem, preference, len(results), results, byref(count)
            )
        except UnavailableError:
            return []
        return [result for result in results[: count.value] if result.state == 0]

    def _runs(self, candidate: HeuristicResult) -> bool:
        """The heuristic may offer one that then refuses. This first call also loads its kernel."""
        try:
            self._replay_of(candidate).run_uncaptured(1)
        except UnavailableError:
            return False
        return True

    def _those_in_tf32(self) -> list[HeuristicResult]:
        """The compute type only allows tf32, and an algorithm's flags do not tell what it does: try each."""
        a, b = (np.zeros(self.case.tensors[name].size, np.float32) for name in "ab")
        a[0], b[0] = _LOST_IN_TF32, 1
        if self.case.bias:
            self.overwrite(bias=np.zeros(self.case.m, np.float32))
        self.memory.write(self.inputs[0][:1], a)
        self.memory.write(self.inputs[0][1:], b)
        stated, self._scalars = self._scalars, (np.ones(1, np.float32), np.zeros(1, np.float32))

        def rounds(candidate: HeuristicResult) -> bool:
            self._replay_of(candidate).run_uncaptured(1)
            return bool(self.memory.read(self.c, 4).view(np.float32)[0] != _LOST_IN_TF32)

        rounding = list(filter(rounds, self._candidates))
        self._scalars = stated
        return rounding

    def _choose(self) -> None:
        replays = list(map(self._replay_of, self._candidates))
        place = fastest(len(replays), lambda place, calls: replays[place].run(calls).seconds("device"))
        self._replay, chosen = replays[place], self._candidates[place]
        identifier, tile, splits = (
            library.describe(chosen, "Config", attribute, c_int())
            for attribute in (library.CONFIG_ID, library.CONFIG_TILE_ID, library.CONFIG_SPLITK_NUM)
        )
        flags = library.describe(chosen, "Cap", library.CAP_NUMERICAL_IMPL_FLAGS, c_uint64())
        self.plan = replace(
            self.plan,
            matrix_unit=self.plan.matrix_unit or bool(flags & library.IMPL_FLAGS_TENSOR_OP_MASK),
            details={
                "algorithm": f"id {identifier}, tile {tile}, split-k {splits}",
                "heuristic_rank": f"{place + 1} of {len(self._candidates)}",
            }
            | ({"epilogue": ", ".join(steps)} if (steps := epilogue.steps(self.case)) else {})
            | ({"untimed": scaled_b.UNTIMED} if self.case.format else {}),
        )

    def run(self, calls: int) -> Timing:
        return self._replay.run(calls)

    def _replay_of(self, algorithm: HeuristicResult) -> Replay:
        matmul = library.load().cublasLtMatmul
        a_layout, b_layout, c_layout = self._matrices
        alpha, beta = (scalar.ctypes.data for scalar in self._scalars)
        output, workspace = (self.c, c_layout), (self._workspace, _WORKSPACE_BYTES)
        tail = (beta, *output, *output, addressof(algorithm), *workspace, self.memory.stream)

        def enqueue(copy: int) -> None:
            a, b = self.inputs[copy]
            head = (self._handle, self._operations[copy % len(self._operations)], alpha)
            library.check(matmul(*head, a, a_layout, b, b_layout, *tail), "cublasLtMatmul")

        replay = Replay(self.memory.stream, enqueue, len(self.inputs))
        self.cleanup.callback(replay.close)
        return replay
