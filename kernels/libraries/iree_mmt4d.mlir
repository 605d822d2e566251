// linalg.mmt4d inside a loop over calls, all in one dispatch: a dispatch for each call would cost more than the
// ukernel that it runs. A template for Python's string.Template, which the iree backend fills in.
!lhs = tensor<${m}x${k}x${m0}x${k0}x${a}>
!rhs = tensor<${n}x${k}x${n0}x${k0}x${a}>
!out = tensor<${m}x${n}x${m0}x${n0}x${c}>
!lhs_copies = tensor<${copies}x${m}x${k}x${m0}x${k0}x${a}>
!rhs_copies = tensor<${copies}x${n}x${k}x${n0}x${k0}x${a}>
!lhs_binding = !iree_tensor_ext.dispatch.tensor<readonly:!lhs_copies>
!rhs_binding = !iree_tensor_ext.dispatch.tensor<readonly:!rhs_copies>
!out_binding = !iree_tensor_ext.dispatch.tensor<readwrite:!out>

util.func public @calls(%out: !out {iree.abi.output = 0 : index}, %lhs: !lhs_copies, %rhs: !rhs_copies,
                        %first: index, %end: index) -> !out {
  %result = flow.dispatch.workgroups(%out, %lhs, %rhs, %first, %end)
      : (!out, !lhs_copies, !rhs_copies, index, index) -> %out =
      (%bound_out: !out_binding, %bound_lhs: !lhs_binding, %bound_rhs: !rhs_binding, %from: index, %to: index) {
    %one = arith.constant 1 : index
    %copies = arith.constant ${copies} : index
    %zero = arith.constant ${zero} : ${c}
    scf.for %call = %from to %to step %one {
      %copy = arith.remui %call, %copies : index
      %a = iree_tensor_ext.dispatch.tensor.load %bound_lhs, offsets = [%copy, 0, 0, 0, 0],
          sizes = [1, ${m}, ${k}, ${m0}, ${k0}], strides = [1, 1, 1, 1, 1] : !lhs_binding -> !lhs
      %b = iree_tensor_ext.dispatch.tensor.load %bound_rhs, offsets = [%copy, 0, 0, 0, 0],
          sizes = [1, ${n}, ${k}, ${n0}, ${k0}], strides = [1, 1, 1, 1, 1] : !rhs_binding -> !rhs
      %old = iree_tensor_ext.dispatch.tensor.load %bound_out, offsets = [0, 0, 0, 0],
          sizes = [${m}, ${n}, ${m0}, ${n0}], strides = [1, 1, 1, 1] : !out_binding -> !out
      %zeros = linalg.fill ins(%zero : ${c}) outs(%old : !out) -> !out
      %c = linalg.mmt4d ins(%a, %b : !lhs, !rhs) outs(%${start} : !out) -> !out
      iree_tensor_ext.dispatch.tensor.store %c, %bound_out, offsets = [0, 0, 0, 0],
          sizes = [${m}, ${n}, ${m0}, ${n0}], strides = [1, 1, 1, 1] : !out -> !out_binding
    }
    flow.return
  } count() -> (index, index, index) {
    %x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice()
    flow.return %x, %y, %z : index, index, index
  }
  util.return %result : !out
}
