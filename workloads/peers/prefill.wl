# The hot prefill product of a 7B model, beside ggml at its best. For the cpu block,
# WDSL_GGML_LIB must hold a ggml built for this machine, as by scripts/build_ggml.py.
wdsl 1

shape = 4096x488x4096
a     = [q8_0, q6_K]

matmul gpu {
  backend  = vulkan
  baseline = ggml(device = vulkan)
  inner    = 30
  expect speedup >= 1.1 on "H100"
}

matmul cpu {
  backend  = cpu
  baseline = ggml
  expect speedup >= 1.2
  expect speedup >= 1.8 on "avx512_vnni"
}
